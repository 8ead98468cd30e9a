//! Linux's walls around a child process: Landlock for files and seccomp for all else.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::CStr;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, make_bitflags,
};
use runner_sandbox::Access;
use rustix::fs::FileType;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

const WIDE_PIPE_BYTES: usize = 1 << 20;

/// Lets a pipe hold more, if the system allows.
pub(crate) fn widen_pipe(pipe: &OwnedFd) {
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, WIDE_PIPE_BYTES);
}

/// Keeps the allocator from handing each chunk of output back to the kernel, only to fault the
/// same pages in again for the next.
pub(crate) fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: this takes integers, and only tunes the allocator.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
    }
}

/// Sets the name that `top` shows.
pub(crate) fn name_process(name: &CStr) {
    let _ = rustix::thread::set_name(name);
}

/// Has the kernel kill this process when the other end of its stderr, a pipe, is closed or read.
///
/// The parent reads it only after the child's end. `PR_SET_PDEATHSIG` would not do: it fires when
/// the *thread* that spawned the child ends, and an async runtime's threads come and go.
pub(crate) fn end_with_parent() {
    const F_SETSIG: libc::c_int = 10;
    // SAFETY: these commands take integers and touch no memory.
    unsafe {
        libc::fcntl(libc::STDERR_FILENO, libc::F_SETOWN, libc::getpid());
        libc::fcntl(libc::STDERR_FILENO, F_SETSIG, libc::SIGKILL);
        libc::fcntl(libc::STDERR_FILENO, libc::F_SETFL, libc::O_ASYNC | libc::O_NONBLOCK);
    }
}

/// Lets the calling thread, and those that it starts later, open nothing but what is `allowed`.
/// Tells whether the kernel enforces that.
pub(crate) fn restrict_files(allowed: &[(BorrowedFd<'_>, Access)]) -> bool {
    // wasmtime resets instances several times faster with this, and opens it with its first pool.
    let pagemap = File::open("/proc/self/pagemap").ok();
    let pagemap = pagemap.iter().map(|file| (file.as_fd(), Access::ReadOnly));
    enforce_landlock(allowed.iter().copied().chain(pagemap))
        .is_ok_and(|status| status != RulesetStatus::NotEnforced)
}

fn enforce_landlock<'a>(
    allowed: impl Iterator<Item = (BorrowedFd<'a>, Access)>,
) -> Result<RulesetStatus, RulesetError> {
    let mut rules = Ruleset::default()
        // The first version forbids every rename between folders, which guests need.
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V2))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(ABI::V9))?
        .handle_access(AccessNet::from_all(ABI::V9))?
        .scope(Scope::from_all(ABI::V9))?
        .create()?;
    for (handle, access) in allowed {
        let is_folder = rustix::fs::fstat(handle)
            .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir());
        let rights =
            if is_folder { rights(access) } else { rights(access) & AccessFs::from_file(ABI::V9) };
        rules = rules.add_rule(PathBeneath::new(handle, rights))?;
    }
    Ok(rules.restrict_self()?.ruleset)
}

fn rights(access: Access) -> BitFlags<AccessFs> {
    let read = make_bitflags!(AccessFs::{ReadFile | ReadDir});
    let write = make_bitflags!(AccessFs::{WriteFile | Truncate | MakeReg | MakeDir | RemoveFile | RemoveDir | Refer});
    match access {
        Access::ReadOnly => read,
        Access::ReadWrite => read | write,
        Access::ReadWriteWithLinks => read | write | AccessFs::MakeSym,
    }
}

/// The calls that a child may make with any arguments.
#[rustfmt::skip]
const CALLS: &[libc::c_long] = {
    use libc::*;
    &[
        // Descriptors that it has.
        SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_preadv2, SYS_write, SYS_writev, SYS_pwrite64,
        SYS_pwritev, SYS_pwritev2, SYS_lseek, SYS_ftruncate, SYS_fsync, SYS_fdatasync, SYS_getdents64,
        SYS_fgetxattr, SYS_fsetxattr, SYS_fstatfs,
        // Paths, which Landlock judges.
        SYS_openat, SYS_openat2, SYS_mkdirat, SYS_unlinkat, SYS_renameat2, SYS_linkat, SYS_symlinkat,
        SYS_readlinkat, SYS_statx, SYS_utimensat, SYS_faccessat, SYS_faccessat2,
        // Memory.
        SYS_munmap, SYS_mprotect, SYS_mremap, SYS_madvise, SYS_process_madvise, SYS_brk, SYS_memfd_create,
        SYS_membarrier,
        // Threads, and the signals by which guests trap.
        SYS_futex, SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity, SYS_getpid,
        SYS_gettid, SYS_sigaltstack, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_exit,
        SYS_exit_group, SYS_restart_syscall,
        // Time, waiting and randomness.
        SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_epoll_create1,
        SYS_epoll_ctl, SYS_epoll_pwait, SYS_eventfd2, SYS_getrandom, SYS_uname,
        // The other wall, which goes up later.
        SYS_landlock_create_ruleset, SYS_landlock_add_rule, SYS_landlock_restrict_self,
    ]
};

/// More of [`CALLS`], whose names depend on the processor.
#[rustfmt::skip]
const CALLS_OF_THIS_PROCESSOR: &[libc::c_long] = cfg_select! {
    target_arch = "x86_64" => { &[
        libc::SYS_mmap, libc::SYS_fstat, libc::SYS_newfstatat, libc::SYS_renameat, libc::SYS_epoll_wait,
        libc::SYS_open, libc::SYS_stat, libc::SYS_lstat, libc::SYS_fadvise64,
    ] }
    target_arch = "aarch64" => { &[libc::SYS_mmap, libc::SYS_fstat, libc::SYS_newfstatat, SYS_RENAMEAT_AARCH64] }
    target_arch = "riscv64" => { &[libc::SYS_mmap, libc::SYS_fstat, libc::SYS_newfstatat] }
    _ => { &[] }
};

/// Not every C library names it.
#[cfg(target_arch = "aarch64")]
const SYS_RENAMEAT_AARCH64: libc::c_long = 38;

/// Makes every system call that running pods or compiling does not need fail with `ENOSYS`, for
/// the calling thread and those that it starts later. Tells whether the kernel enforces that.
pub(crate) fn restrict_system_calls() -> bool {
    // rustix reads the auxiliary vector on first use. Without it, it has no fast clock.
    let _ = rustix::param::page_size();
    system_call_filter().is_ok_and(|filter| seccompiler::apply_filter(&filter).is_ok())
}

#[allow(clippy::useless_conversion, reason = "`c_long` is 32 bits wide on some targets")]
fn system_call_filter() -> Result<BpfProgram, Box<dyn Error>> {
    use SeccompCmpOp::{Eq, Gt, MaskedEq};
    const PAGEMAP_SCAN: u64 = 0xC060_6610;
    let number = |constant: libc::c_int| u64::from(constant.unsigned_abs());
    let argument = |index, compare, value| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, compare, value)
    };
    let when = |index, compare, value| SeccompRule::new(vec![argument(index, compare, value)?]);
    // Closing or changing stderr would undo `end_with_parent`.
    let not_stdio = || argument(0, Gt, number(libc::STDERR_FILENO));
    let command = |command| SeccompRule::new(vec![not_stdio()?, argument(1, Eq, command)?]);
    // Among those left out is `F_SETOWN`, a way to signal others.
    let fcntls = [
        libc::F_GETFD,
        libc::F_SETFD,
        libc::F_GETFL,
        libc::F_SETFL,
        libc::F_DUPFD_CLOEXEC,
        libc::F_ADD_SEALS,
        libc::F_SETPIPE_SZ,
    ];
    let thread = number(libc::CLONE_THREAD);
    let guarded = [
        (libc::SYS_close, vec![SeccompRule::new(vec![not_stdio()?])?]),
        (libc::SYS_fcntl, fcntls.into_iter().map(number).map(command).collect::<Result<_, _>>()?),
        (libc::SYS_ioctl, vec![command(PAGEMAP_SCAN)?]),
        // The flags of `clone3` are out of a filter's sight. Without it, C libraries use `clone`.
        (libc::SYS_clone, vec![when(0, MaskedEq(thread), thread)?]),
        (libc::SYS_tgkill, vec![when(0, Eq, std::process::id().into())?]),
        (
            libc::SYS_prctl,
            vec![
                when(0, Eq, number(libc::PR_SET_NAME))?,
                when(0, Eq, number(libc::PR_SET_NO_NEW_PRIVS))?,
            ],
        ),
        (libc::SYS_prlimit64, vec![when(0, Eq, 0)?]),
    ];
    let free = CALLS.iter().chain(CALLS_OF_THIS_PROCESSOR).map(|&call| (call, Vec::new()));
    let rules: BTreeMap<_, _> =
        free.chain(guarded).map(|(call, rules)| (i64::from(call), rules)).collect();
    let refuse = SeccompAction::Errno(libc::ENOSYS.unsigned_abs());
    Ok(SeccompFilter::new(rules, refuse, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?
        .try_into()?)
}
