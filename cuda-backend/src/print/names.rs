//! Turns users' text into C++ identifiers.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use warpmap_sim::internal::{Arena, Array, Barriers, Binding, Id, Parameter, Program, Scalar, Tensor, Tile};
use warpmap_sim::internal::{TensorMap, Variable};

/// C++'s keywords, the lower-case macros of compilers and the C library, and what printed kernels name themselves.
const RESERVED: &str = "\
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class \
    co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default \
    delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long \
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register \
    reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct switch \
    template this thread_local throw true try typedef typeid typename typeof union unsigned using virtual void \
    volatile wchar_t while xor xor_eq \
    errno linux math_errhandling stderr stdin stdout unix \
    arena bits block smem thread warp min max cosf erff expf fabsf fmaxf fminf logf rsqrtf sinf tanhf";

/// The identifiers of one scope.
#[derive(Default)]
pub struct Scope {
    taken: HashSet<String>,
    /// How often each stem was asked for.
    requests: HashMap<String, usize>,
}

impl Scope {
    /// A new identifier that is as close to `text` as it can be.
    pub fn claim(&mut self, text: &str) -> String {
        let mut stem = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).join("_");
        if !stem.starts_with(|c: char| c.is_ascii_alphabetic()) {
            stem.insert(0, 'x');
        }
        // Any longer name with a capital may be a macro or a built-in, such as `NULL` or `threadIdx`.
        let risky = stem.len() > 1 && stem.contains(|c: char| c.is_ascii_uppercase());
        let reserved = risky || RESERVED.split(' ').contains(&stem.as_str());
        let requests = self.requests.entry(stem.clone()).or_default();
        loop {
            *requests += 1;
            let name = if *requests == 1 { stem.clone() } else { format!("{stem}_{requests}") };
            let name = if reserved { name + "_" } else { name };
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }

    fn claim_all<T>(&mut self, items: &Arena<T>, text: impl Fn(&T) -> String) -> Table<T> {
        Table(items.entries().map(|(id, item)| (id, self.claim(&text(item)))).collect())
    }
}

/// An identifier for each `T` of a program.
pub struct Table<T>(HashMap<Id<T>, String>);

impl<T> std::ops::Index<Id<T>> for Table<T> {
    type Output = str;

    fn index(&self, id: Id<T>) -> &str {
        &self.0[&id]
    }
}

/// The identifiers of all that a program declares.
pub struct Names {
    pub tensors: Table<Tensor>,
    pub tensor_maps: Table<TensorMap>,
    pub parameters: Table<Parameter>,
    pub scalars: Table<Scalar>,
    pub barriers: Table<Barriers>,
    pub arrays: Table<Array>,
    pub variables: Table<Variable>,
    pub bindings: Table<Binding>,
    /// These appear only in comments.
    pub tiles: Table<Tile>,
}

impl Names {
    pub fn new(program: &Program, scope: &mut Scope) -> Self {
        let map_name = |map: &TensorMap| format!("{}_map", program.tensors[map.tensor].name);
        Self {
            tensors: scope.claim_all(&program.tensors, |tensor| tensor.name.clone()),
            tensor_maps: scope.claim_all(&program.tensor_maps, map_name),
            parameters: scope.claim_all(&program.parameters, |parameter| parameter.name.clone()),
            scalars: scope.claim_all(&program.scalars, |scalar| scalar.name.clone()),
            barriers: scope.claim_all(&program.barriers, |barriers| barriers.name.clone()),
            arrays: scope.claim_all(&program.arrays, |array| array.name.clone()),
            variables: scope.claim_all(&program.variables, |variable| variable.name.clone()),
            bindings: scope.claim_all(&program.bindings, |binding| binding.name.clone()),
            tiles: Scope::default().claim_all(&program.tiles, |tile| tile.name.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_becomes_an_identifier_of_its_own() {
        let mut scope = Scope::default();
        let texts = ["acc", "acc", "acc_2", "for", "for", "NULL", "M", "2 b", "", "λ", "__x", "*/ a;\n#b\0"];
        let names = texts.map(|text| scope.claim(text));
        assert_eq!(
            names,
            ["acc", "acc_2", "acc_2_2", "for_", "for_2_", "NULL_", "M", "x2_b", "x", "x_2", "x_3", "a_b"]
        );
    }
}
