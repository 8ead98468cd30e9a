//! The executor through its public API, with real guests and real worker processes.

mod cache;
mod environment;
mod files;
mod lifecycle;
mod output;
mod rig;
#[cfg(target_os = "linux")]
mod walls;
#[cfg(target_os = "linux")]
mod workers;

/// Lets this test program be its own worker, by running before the test harness's `main`.
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn before_main() {
        #[cfg(target_os = "linux")]
        walls::plant_probe();
        runner_executor::run_child_if_asked();
    }
    before_main
};
