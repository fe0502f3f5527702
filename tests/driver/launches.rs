//! The order of launches, and what is checked before them.

use std::sync::Arc;

use warpmap::{
    Arguments, Builder, Device, Element, Executable, Kernel, ThreadMap, Verified,
    cudarc::driver::{
        CudaContext, CudaSlice, CudaStream,
        sys::{CUgraphInstantiate_flags, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL},
    },
    gemm::{Family, Gemm, GemmRange, Options, Problem},
    ndarray::Array2,
};

use crate::stand_in::{count, on_stand_ins};

const LENGTH: usize = 32;

fn copy() -> Verified {
    copy_after(|_| ())
}

fn copy_after(start: impl FnOnce(&Builder)) -> Verified {
    let map = ThreadMap::stripmined([32, 1]).threads(32).build().unwrap();
    let k = Kernel::builder("copy", map.threads());
    let src = k.input("src", Element::F32, [1, 32]);
    let dst = k.output("dst", Element::F32, [1, 32]);
    let at = k.block_per_tile(src, [1, 32]);
    start(&k);
    k.store(&map, k.load(&map, src.tile([1, 32], at)), dst.tile([1, 32], at));
    k.finish().unwrap().prove([], None).unwrap()
}

fn zeros(stream: &Arc<CudaStream>) -> CudaSlice<f32> {
    stream.alloc_zeros(LENGTH).unwrap()
}

fn arguments<'a>(src: &'a CudaSlice<f32>, dst: &'a mut CudaSlice<f32>) -> Arguments<'a> {
    Arguments::new().input("src", src).output("dst", dst)
}

fn streams<const N: usize>() -> [Arc<CudaStream>; N] {
    let context = CudaContext::new(0).unwrap();
    [(); N].map(|()| context.new_stream().unwrap())
}

#[test]
fn the_stand_in_sees_the_race_that_cudarc_leaves_between_two_handles() {
    on_stand_ins(&[], || {
        let [stream] = streams();
        let slice = zeros(&CudaContext::new(0).unwrap().default_stream());
        stream.clone_dtoh(&slice).unwrap();
        assert_eq!(count("races"), 1);
    });
}

#[test]
fn slices_of_another_handle_of_the_context_are_ordered() {
    on_stand_ins(&[], || {
        let [stream] = streams();
        let home = CudaContext::new(0).unwrap().default_stream();
        let executable = Executable::load(&stream, &copy()).unwrap();
        let mut dst = zeros(&home);
        executable.launch(&stream, arguments(&zeros(&home), &mut dst)).unwrap();
        home.clone_dtoh(&dst).unwrap();
        assert_eq!(count("races"), 0);
    });
}

#[test]
fn a_launch_follows_an_allocation_that_recorded_no_event() {
    on_stand_ins(&[], || {
        let [home, stream] = streams();
        let executable = Executable::load(&stream, &copy()).unwrap();
        // SAFETY: it is only written.
        let mut dst = unsafe { home.alloc::<f32>(LENGTH) }.unwrap();
        executable.launch(&stream, arguments(&zeros(&stream), &mut dst)).unwrap();
        assert_eq!(count("races"), 0);
    });
}

#[test]
fn a_writer_waits_for_every_earlier_reader() {
    on_stand_ins(&[], || {
        let [home, copier, first, second, writer] = streams();
        let executable = Executable::load(&home, &copy()).unwrap();
        let mut src = zeros(&home);
        copier.clone_dtoh(&src).unwrap();
        for stream in [first, second] {
            executable.launch(&stream, arguments(&src, &mut zeros(&stream))).unwrap();
        }
        writer.memset_zeros(&mut src).unwrap();
        assert_eq!(count("races"), 0);
    });
}

#[test]
fn a_capture_waits_for_no_event_and_keeps_its_kernels_loaded() {
    on_stand_ins(&[], || {
        let [home, stream] = streams();
        let src = zeros(&home);
        let mut dst = zeros(&stream);
        let [captured, other] = [(); 2].map(|()| Executable::load(&stream, &copy()).unwrap());
        other.launch(&stream, arguments(&src, &mut dst)).unwrap();
        stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        captured.launch(&stream, arguments(&src, &mut dst)).unwrap();
        stream.end_capture(CUgraphInstantiate_flags(0)).unwrap();
        drop((captured, other));
        assert_eq!(count("modules"), 1);
    });
}

#[test]
fn in_a_graph_a_kernel_starts_early_only_behind_one_that_may_too() {
    on_stand_ins(&[], || {
        let [stream] = streams();
        let src = zeros(&stream);
        let mut dst = zeros(&stream);
        let early = copy_after(|k| {
            k.start_early();
            k.await_previous_grid();
        });
        let [early, plain] = [early, copy()].map(|verified| Executable::load(&stream, &verified).unwrap());
        let mut starts_early = |executable: &Executable| {
            let before = count("early_starts");
            executable.launch(&stream, arguments(&src, &mut dst)).unwrap();
            count("early_starts") > before
        };
        assert_eq!([&plain, &early].map(&mut starts_early), [false, true]);
        stream.begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        assert_eq!([&early, &early, &plain, &early, &early].map(starts_early), [false, true, false, false, true]);
        stream.end_capture(CUgraphInstantiate_flags(0)).unwrap();
    });
}

#[test]
fn arguments_that_do_not_fit_the_proof_are_refused() {
    on_stand_ins(&[], || {
        let [stream] = streams();
        let executable = Executable::load(&stream, &copy()).unwrap();
        let src = zeros(&stream);
        let mut dst = zeros(&stream);
        let integers = stream.alloc_zeros::<i32>(LENGTH).unwrap();
        let refusal = |arguments: Arguments| executable.launch(&stream, arguments).unwrap_err().to_string();
        let cases = [
            (refusal(Arguments::new().input("src", &src)), "`dst` is missing"),
            (refusal(Arguments::new().input("src", &src).input("dst", &dst)), "`dst` is written"),
            (refusal(arguments(&src, &mut dst).input("x", &src)), "`x` is none of the tensors [src, dst]"),
            (refusal(arguments(&src, &mut dst).scalar("scale", 1.0)), "`scale` is none of the scalars []"),
            (refusal(Arguments::new().input("src", &integers).output("dst", &mut dst)), "`src` holds f32"),
            (refusal(Arguments::new().input("src", &src.slice(1..)).output("dst", &mut dst)), "`src` has 124 bytes"),
        ];
        for (message, cause) in cases {
            assert!(message.contains(cause), "{message}");
        }
    });
}

fn refusal_of_hopper_kernel(options: Options) -> String {
    let problem = Problem::builder([256, 256, 64], Element::Bf16).build().unwrap();
    let [stream] = streams();
    Gemm::with_options(&stream, &problem, &options.family(Family::Sm90).tile([128, 256, 64])).unwrap_err().to_string()
}

#[test]
fn a_kernel_that_starts_with_other_registers_than_proved_is_refused() {
    on_stand_ins(&["REGISTERS=96"], || {
        let message = refusal_of_hopper_kernel(Options::default());
        assert!(message.contains("was given 96"), "{message}");
    });
}

#[test]
fn a_cluster_that_the_context_has_no_room_for_is_refused() {
    on_stand_ins(&["SMS_IN_CLUSTERS=1"], || {
        let message = refusal_of_hopper_kernel(Options::default().cluster(2));
        assert!(message.contains("has room for none"), "{message}");
    });
}

#[test]
fn the_target_has_the_drivers_count_of_resident_clusters() {
    on_stand_ins(&["SMS_IN_CLUSTERS=128"], || assert_eq!(Device::cuda(0).unwrap().target().resident_clusters(4), 32));
}

#[test]
fn a_device_loads_the_plan_of_a_product_once() {
    on_stand_ins(&[], || {
        let device = Device::cuda(0).unwrap();
        let modules_after = |rows| {
            let a = Array2::<f32>::ones((rows, 8));
            device.gemm(a.view(), a.t()).unwrap();
            count("modules")
        };
        assert_eq!([4, 4, 8, 4].map(modules_after), [1, 1, 2, 2]);
    });
}

/// The last of two blocks copies.
fn counted_copy() -> Verified {
    let k = Kernel::builder("counted", 32);
    let src = k.input("src", Element::F32, [1, 32]);
    let dst = k.output("dst", Element::F32, [1, 32]);
    let counters = k.counters("arrivals", 1);
    k.grid(2);
    let map = ThreadMap::stripmined([32, 1]).threads(32).build().unwrap();
    counters.at(0).last_of(2, || k.store(&map, k.load(&map, src.tile([1, 32], (0, 0))), dst.tile([1, 32], (0, 0))));
    k.finish().unwrap().prove([], None).unwrap()
}

#[test]
fn counters_are_cleared_only_when_there_are_too_many_workspaces() {
    on_stand_ins(&[], || {
        let [stream] = streams();
        let executable = Executable::load(&stream, &counted_copy()).unwrap();
        let src = zeros(&stream);
        let mut dst = zeros(&stream);
        let mut workspaces = [(); 65].map(|()| executable.workspace(&stream).unwrap());
        let mut memsets_of = |place: usize| {
            let before = count("memsets");
            executable.launch(&stream, arguments(&src, &mut dst).workspace(&mut workspaces[place])).unwrap();
            count("memsets") - before
        };
        assert_eq!((0..64).map(&mut memsets_of).sum::<i32>(), 0);
        assert_eq!([64, 0, 64].map(memsets_of), [1, 0, 1]);
    });
}

#[test]
fn after_a_warm_up_no_m_loads_anything() {
    on_stand_ins(&[], || {
        let [stream] = streams();
        let layer = GemmRange::warm_up(&stream, 0..=11, |m| Problem::builder([m, 16, 16], Element::F32)).unwrap();
        let loaded = count("modules");
        for m in 0..=11 {
            assert!(layer.at(m).unwrap().workspace_bytes() <= layer.workspace_bytes());
        }
        assert_eq!((loaded > 0, count("modules")), (true, loaded));
        assert!(layer.at(12).unwrap_err().to_string().contains("the warm-up was for 0..=11"));
    });
}
