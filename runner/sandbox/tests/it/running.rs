//! Endings, fuel, output and stopping.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use runner_manifest::Reason;
use runner_sandbox::{HostFault, HostFunctions, LoadError, MemoryLayout, Storage};
use rustix::time::{ClockId, clock_gettime};
use tokio::time::Instant;

use crate::rig::{HOSTILE, Pod, TOOL, artifact, example, image, load};

#[tokio::test]
async fn c_rust_and_a_component_get_their_environment() {
    for path in ["hello/hello", "hello-rust/hello-rust", "hello-component/hello-component"] {
        let mut pod = Pod::new();
        pod.container.env.push_variable("JOB_COMPLETION_INDEX", "7");
        let printed = pod.prints(&image(&example(&format!("{path}.wasm"))), "").await;
        assert!(printed.ends_with(" 7\n"), "{path}: {printed}");
    }
}

#[tokio::test]
async fn an_exit_code_is_the_guests_own() {
    for (line, reason, code) in [
        ("exit 0", Reason::Completed, 0),
        ("exit 137", Reason::Error, 137),
        ("exit 255", Reason::Error, 255),
        ("exit 256", Reason::Error, 255),
        ("exit 257", Reason::Error, 1),
        ("trap", Reason::Trap, 134),
    ] {
        let ending = Pod::new().run(&TOOL, line).await;
        assert_eq!((ending.reason, ending.exit_code), (reason, code), "{line}");
    }
}

#[tokio::test]
async fn fuel_is_exact_and_repeatable() {
    let mut pod = Pod::new();
    let line = "spin 1 ; write /dev/null text";
    let needed = pod.run(&TOOL, line).await.fuel_used;
    pod.container.limits.fuel = Some(needed + 1);
    assert_eq!(pod.run(&TOOL, line).await.reason, Reason::Completed);
    pod.container.limits.fuel = Some(needed - 1);
    let ending = pod.run(&TOOL, line).await;
    assert_eq!((ending.reason, ending.fuel_used), (Reason::OutOfFuel, needed - 1));
}

#[tokio::test(start_paused = true)]
async fn sleep_costs_a_billion_fuel_a_second_as_it_passes() {
    for image in &*HOSTILE {
        let pod = Pod::new();
        let began = Instant::now();
        assert_eq!(pod.run(image, "sleep").await.reason, Reason::OutOfFuel);
        assert_eq!(began.elapsed().as_secs_f64().round(), 10.0);

        let (ending, ()) = tokio::join!(pod.run(image, "sleep"), async {
            tokio::time::sleep(Duration::from_secs(3)).await;
            pod.container.stop.stop(Reason::DeadlineExceeded);
        });
        assert_eq!((ending.reason, ending.exit_code), (Reason::DeadlineExceeded, 137));
        assert_eq!(ending.fuel_used / 100_000_000, 30);
        assert!(ending.peak_memory_bytes > 0);
    }
}

#[tokio::test]
async fn a_busy_guest_lets_timers_on_its_thread_fire() {
    for image in &*HOSTILE {
        for attack in ["spin", "call-clock", "call-stat", "call-random", "nap"] {
            let mut pod = Pod::new();
            pod.container.limits.fuel = None;
            let (ending, ()) = tokio::join!(pod.run(image, attack), async {
                tokio::time::sleep(Duration::from_millis(20)).await;
                pod.container.stop.stop(Reason::Stopped);
            });
            assert_eq!(ending.reason, Reason::Stopped, "{attack}");
        }
    }
}

#[tokio::test]
async fn a_guest_waits_while_its_output_is_full() {
    for image in &*HOSTILE {
        let pod = Pod::new();
        pod.host.full.store(true, SeqCst);
        let (ending, ()) = tokio::join!(pod.run(image, "flood"), async {
            while pod.host.waiting.lock().unwrap().is_none() {
                tokio::task::yield_now().await;
            }
            assert!(pod.host.stdout.lock().unwrap().is_empty());
            pod.host.full.store(false, SeqCst);
            pod.host.waiting.lock().unwrap().take().unwrap().wake();
        });
        assert_eq!(ending.reason, Reason::StorageExceeded);
        assert_eq!(pod.host.stdout.lock().unwrap().len(), 1 << 20);
    }
}

#[tokio::test]
async fn both_layouts_hold_the_memory_limit() {
    for layout in [MemoryLayout::detect(), MemoryLayout::Compact] {
        let image = load(&artifact(&example("hostile/hostile.wasm"), layout), 1, &[]).unwrap();
        let mut pod = Pod::new();
        let ending = pod.run(&image, "grow").await;
        assert_eq!(ending.reason, Reason::OOMKilled);
        assert!((15 << 20..=16 << 20).contains(&ending.peak_memory_bytes), "{ending:?}");
        assert_eq!(pod.run(&image, "grow ; show /dev/null").await.reason, Reason::Completed);

        pod.container.limits.memory_bytes = image.info().declared_memory_bytes - 1;
        assert!(pod.run(&image, "").await.message.contains("to start"));
    }
}

#[tokio::test]
async fn a_full_pool_is_the_hosts_fault() {
    let artifact = artifact(&example("hostile/hostile.wasm"), MemoryLayout::Wide);
    let (image, pod) = (load(&artifact, 1, &[]).unwrap(), Pod::new());
    let second = tokio::select! {
        biased;
        first = pod.run(&image, "sleep") => panic!("the sleeper ended: {first:?}"),
        second = async {
            tokio::time::sleep(Duration::from_millis(1)).await;
            image.run(pod.with_args("")).await
        } => second,
    };
    assert!(matches!(second, Err(HostFault::Runtime(_))), "{second:?}");
    assert_eq!(pod.run(&image, "").await.reason, Reason::Completed, "dropping frees the slot");
}

#[tokio::test]
async fn an_embedders_functions_are_linked_only_if_granted() {
    let module = br#"(module
        (import "sensor" "add" (func $add (param i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (memory (export "memory") 1) (data (i32.const 5) "\28")
        (func (export "_start") (call $exit (call $add (i32.const 5) (i32.const 2)))))"#;
    let artifact = artifact(module, MemoryLayout::detect());
    let add = |memory: &mut [u8], (at, more): (u32, u32)| u32::from(memory[at as usize]) + more;
    let image = load(&artifact, 1, &[HostFunctions::new("sensor").function("add", add)]).unwrap();
    assert_eq!(Pod::new().run(&image, "").await.exit_code, 42);

    let refused = load(&artifact, 1, &[HostFunctions::new("other").function("add", add)]);
    assert!(matches!(refused, Err(LoadError::Link(why)) if why.contains("`sensor.add`")));
}

#[tokio::test]
async fn a_pointer_outside_memory_is_an_error_for_the_guest() {
    let module = br#"(module
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (memory (export "memory") 1) (data (i32.const 0) "\f0\ff\ff\ff\ff\ff\ff\ff")
        (func (export "_start")
          (call $exit (call $write (i32.const 1) (i32.const 0) (i32.const -1) (i32.const 8)))))"#;
    const EFAULT: u8 = 21;
    assert_eq!(Pod::new().run(&image(module), "").await.exit_code, EFAULT);
}

#[tokio::test]
async fn exceptions_and_simd_work() {
    let module = br#"(module
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (tag $oops (param i32))
        (func (export "_start")
          (call $exit (block $caught (result i32)
            (try_table (catch $oops $caught)
              (throw $oops (i32x4.extract_lane 2 (v128.const i32x4 1 2 3 4))))
            (i32.const 0)))))"#;
    assert_eq!(Pod::new().run(&image(module), "").await.exit_code, 3);
}

/// Counted in the thread's own CPU time, which a busy machine does not stretch.
#[tokio::test]
async fn no_attack_holds_its_thread_for_long() {
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let attacks =
        ["spin", "miss-cache", "call-clock", "call-stat", "call-random", "grow", "recurse"];
    let on_storage = ["flood", "fill /tmp/junk", "many-files /tmp"];
    for image in &*HOSTILE {
        for attack in attacks.into_iter().chain(on_storage) {
            let mut pod = Pod::new();
            pod.container.storage = Storage::new(32 << 20);
            pod.container.limits.memory_bytes = 80 << 20;
            pod.container.limits.fuel = Some(300_000_000);
            let mut run = pin!(pod.run(image, attack));
            poll_fn(|context| {
                let before = cpu_time();
                let progress = run.as_mut().poll(context);
                let held = cpu_time() - before;
                assert!(held < Duration::from_millis(100), "{attack} held it for {held:?}");
                progress
            })
            .await;
        }
    }
}
