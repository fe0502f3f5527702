//! `cvt`. Values that are not `float`s are the lowest bits of an `unsigned`.

use warpmap_layout::Element;

use crate::print::Library;

const FROM_F16: &str = r#"__device__ __forceinline__ float from_f16(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}"#;

/// Moved into an `f32`'s fields, an e4m3 number is 2^120 times too small, subnormal or not.
const FROM_E4M3: &str = "\
__device__ __forceinline__ float from_e4m3(unsigned bits) {
  const float scaled = __uint_as_float((bits & 0x80) << 24 | (bits & 0x7f) << 20);
  return (bits & 0x7f) == 0x7f ? __uint_as_float(0x7fffffff) : __fmul_rn(scaled, __uint_as_float(247u << 23));
}";

const PACK_E4M3: &str = r#"#if __CUDA_ARCH__ >= 890
__device__ __forceinline__ unsigned pack_e4m3(float low, float high) {
  unsigned short pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(low), "f"(high));
  return pair;
}
#else
__device__ __forceinline__ unsigned to_e4m3(float x) {
  const float size = fminf(fabsf(x), 448.0f);
  const unsigned bits = __float_as_uint(size), nearest_even = bits + 0x7ffff + (bits >> 20 & 1);
  const unsigned magnitude = size < 0.015625f ? __float2uint_rn(size * 512.0f) : (nearest_even >> 20) - (120 << 3);
  return x != x ? 0x7f : (__float_as_uint(x) >> 24 & 0x80) | magnitude;
}
__device__ __forceinline__ unsigned pack_e4m3(float low, float high) { return to_e4m3(low) | to_e4m3(high) << 8; }
#endif"#;

/// Between two integer types, or from a type to itself.
pub fn exactly(from: Element, to: Element, value: String) -> String {
    match (from, to) {
        (Element::S8, Element::S32) => format!("(int)(signed char){value}"),
        (Element::S32, Element::S8) => format!("max(-128, min((int){value}, 127))"),
        _ => value,
    }
}

/// To a `float`.
pub fn widen(library: &mut Library, from: Element, value: String) -> String {
    match from {
        Element::F16 => {
            library.define(FROM_F16);
            format!("ptx::from_f16({value})")
        }
        Element::E4m3 => {
            library.define(FROM_E4M3);
            format!("ptx::from_e4m3({value})")
        }
        Element::Bf16 => format!("__uint_as_float({value} << 16)"),
        Element::S8 | Element::S32 => format!("__int2float_rn({})", exactly(from, Element::S32, value)),
        _ => value,
    }
}

/// From a `float`. The narrow floats take two at once.
pub fn round(library: &mut Library, to: Element, low: String, high: Option<String>) -> String {
    match to {
        Element::S8 | Element::S32 => return exactly(Element::S32, to, format!("__float2int_rn({low})")),
        Element::E4m3 => library.define(PACK_E4M3),
        Element::F16 | Element::Bf16 => library.define(&format!(
            "__device__ __forceinline__ unsigned pack_{to}(float low, float high) {{\n  \
               unsigned pair;\n  \
               asm(\"cvt.rn.{to}x2.f32 %0, %2, %1;\" : \"=r\"(pair) : \"f\"(low), \"f\"(high));\n  \
               return pair;\n\
             }}"
        )),
        _ => return low,
    }
    format!("ptx::pack_{to}({low}, {})", high.as_deref().unwrap_or("0.0f"))
}
