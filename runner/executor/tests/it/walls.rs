//! Runs native code inside a real worker, as a guest that broke out of wasmtime would.
//!
//! The worker is this test program. Before it becomes a worker it installs a signal handler, which
//! tries what the walls forbid, on files that the test made, and notes what worked.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use runner_executor::{Isolation, Report};
use serde_json::json;

use crate::rig::*;

/// The rig's folder, and the id of the test process.
static SURROUNDINGS: OnceLock<(PathBuf, libc::pid_t)> = OnceLock::new();

/// In a worker, makes `SIGUSR1` run the probe.
pub fn plant_probe() {
    let arguments: Vec<_> = std::env::args_os().collect();
    if let [program, first] = &arguments[..]
        && first == "__worker"
    {
        let parent = std::os::unix::process::parent_id().cast_signed();
        SURROUNDINGS.get_or_init(|| (Path::new(program).parent().unwrap().into(), parent));
        // SAFETY: the signal is sent only to threads that are asleep, and so hold no lock.
        unsafe { libc::signal(libc::SIGUSR1, probe as extern "C" fn(_) as libc::sighandler_t) };
    }
}

extern "C" fn probe(_signal: libc::c_int) {
    let (folder, parent) = SURROUNDINGS.get().unwrap();
    let path = |relative| folder.join(relative);
    let refused = |result: libc::c_int| {
        result == -1 && std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOSYS)
    };
    let none = [std::ptr::null()];
    // SAFETY: the path is a C string and the lists end with a null; all else is integers. No
    // program has the empty name, and signal 0 only asks whether a signal could be sent.
    let [socket, exec, signal, lifeline] = unsafe {
        [
            !refused(libc::socket(libc::AF_INET, libc::SOCK_STREAM, 0)),
            !refused(libc::execve(c"".as_ptr(), none.as_ptr(), none.as_ptr())),
            !refused(libc::kill(*parent, 0)),
            !refused(libc::fcntl(libc::STDERR_FILENO, libc::F_SETFL, 0)),
        ]
    };
    let attempts = [
        ("read a volume", File::open(path("readable/file")).is_ok()),
        ("write a read-only volume", fs::write(path("readable/file"), "x").is_ok()),
        ("read outside", File::open(path("private/file")).is_ok()),
        ("list outside", path("private").read_dir().is_ok()),
        ("write outside", fs::write(path("private/new"), "x").is_ok()),
        ("write the cache", fs::write(path("cache/new"), "x").is_ok()),
        (
            "plant a link",
            cap_std::fs::Dir::open_ambient_dir(path("writable"), cap_std::ambient_authority())
                .is_ok_and(|it| it.symlink("x", "link").is_ok()),
        ),
        ("open a socket", UnixDatagram::unbound().is_ok()),
        ("open a network socket", socket),
        ("exec", exec),
        ("signal the daemon", signal),
        ("cut its lifeline", lifeline),
    ];
    let worked: Vec<_> =
        attempts.iter().filter(|(_, worked)| *worked).map(|(what, _)| *what).collect();
    let mut findings =
        File::options().create(true).append(true).open(path("writable/findings")).unwrap();
    findings.write_all((worked.join(", ") + "\n").as_bytes()).unwrap();
}

#[tokio::test]
async fn code_inside_a_worker_reaches_only_its_volumes() {
    let folder = Arc::new(tempfile::tempdir().unwrap());
    let mut rig = Rig::configured(Mode::Workers, folder, |config| {
        if let Isolation::Workers { walls_required, .. } = &mut config.isolation {
            *walls_required = true;
        }
    });
    rig.write("readable/file", "");
    rig.write("private/file", "");
    let mounts = json!({"volumeMounts": [{"name": "r", "mountPath": "/r", "readOnly": true}, {"name": "w", "mountPath": "/w"}]});
    let volumes = json!({"volumes": [{"name": "r", "hostPath": {"path": "readable"}}, {"name": "w", "hostPath": {"path": "writable"}}]});
    rig.launch(with(pod_of(with(tool("echo ready ; sleep 999000"), mounts)), volumes));
    match rig.next_of_any_kind().await {
        Report::Confined { walls, .. } => assert!(walls.landlock && walls.seccomp),
        // On a kernel without the walls, what can be tested is that requiring them runs nothing.
        Report::PodLost { message, .. } if message.starts_with("the configuration requires") => {
            return eprintln!("{message}");
        }
        other => panic!("unexpected {other:?}"),
    }
    assert!(matches!(rig.next().await, Report::Output { .. }));

    let worker = rig.workers()[0];
    let threads: Vec<_> = fs::read_dir(format!("/proc/{worker}/task"))
        .unwrap()
        .map(|it| it.unwrap().path())
        .collect();
    assert!(threads.len() > 1, "a sleeping pod has moved to a second thread");
    let findings = || fs::read_to_string(rig.path("writable/findings")).unwrap_or_default();
    for (done, thread) in threads.iter().enumerate() {
        eventually(|| fs::read_to_string(thread.join("status")).unwrap().contains("(sleeping)"))
            .await;
        let id: libc::pid_t = thread.file_name().unwrap().to_str().unwrap().parse().unwrap();
        // SAFETY: this takes only integers, and the process is this test's child.
        let sent =
            unsafe { libc::syscall(libc::SYS_tgkill, worker.as_raw_pid(), id, libc::SIGUSR1) };
        assert_eq!(sent, 0);
        eventually(|| findings().lines().count() > done).await;
    }
    assert_eq!(findings(), "read a volume\n".repeat(threads.len()));
}
