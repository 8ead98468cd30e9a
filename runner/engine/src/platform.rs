//! What the host has, and all that is Linux's alone.

use std::num::NonZero;
use std::thread::available_parallelism;

use runner_manifest::Resources;

pub(crate) use os::{available_memory_bytes, flush_file_system};

/// The memory that is assumed where the host does not tell.
const MEMORY_UNKNOWN_BYTES: u64 = 2 << 30;

/// The cores that this process may use, and 75% of the memory. Both follow its cgroup's limits.
pub fn default_pool() -> Resources {
    let cores = available_parallelism().map_or(1, NonZero::get) as u64;
    let mebibytes = (os::memory_bytes().unwrap_or(MEMORY_UNKNOWN_BYTES) / 4 * 3) >> 20;
    Resources::new(cores * 1000, mebibytes << 20)
}

#[cfg(target_os = "linux")]
mod os {
    use std::fs::{self, File};
    use std::io;
    use std::path::{Path, PathBuf};

    pub fn memory_bytes() -> Option<u64> {
        memory_below(Path::new("/"))
    }

    pub fn available_memory_bytes() -> Option<u64> {
        available_below(Path::new("/"))
    }

    /// Makes all that was written to the file system of `path` survive a power cut.
    pub fn flush_file_system(path: &Path) -> io::Result<()> {
        Ok(rustix::fs::syncfs(File::open(path)?)?)
    }

    /// The files of one version of the cgroup interface.
    struct Interface {
        mount: &'static str,
        limit: &'static str,
        usage: &'static str,
        cache: &'static str,
    }

    const V2: Interface = Interface {
        mount: "sys/fs/cgroup",
        limit: "memory.max",
        usage: "memory.current",
        cache: "file",
    };
    const V1: Interface = Interface {
        mount: "sys/fs/cgroup/memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        cache: "total_cache",
    };

    fn memory_below(root: &Path) -> Option<u64> {
        let total = field(&root.join("proc/meminfo"), "MemTotal:")? << 10;
        Some(limited_groups(root).into_iter().fold(total, |least, (limit, ..)| least.min(limit)))
    }

    fn available_below(root: &Path) -> Option<u64> {
        let available = field(&root.join("proc/meminfo"), "MemAvailable:")? << 10;
        let left = limited_groups(root).into_iter().filter_map(|(limit, group, interface)| {
            // The page cache counts as used, but gives way.
            let cache = field(&group.join("memory.stat"), interface.cache)?;
            Some(limit.saturating_sub(number(&group.join(interface.usage))?.saturating_sub(cache)))
        });
        Some(left.fold(available, u64::min))
    }

    /// This process's cgroup and those above it, where they limit memory.
    fn limited_groups(root: &Path) -> Vec<(u64, PathBuf, &'static Interface)> {
        let memberships = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
        let mut groups = Vec::new();
        for line in memberships.lines() {
            let (interface, path) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
                [_, "", path] => (&V2, path),
                [_, "memory", path] => (&V1, path),
                _ => continue,
            };
            for group in Path::new(path.trim_start_matches('/')).ancestors() {
                let group = root.join(interface.mount).join(group);
                groups
                    .extend(number(&group.join(interface.limit)).map(|it| (it, group, interface)));
            }
        }
        groups
    }

    fn number(file: &Path) -> Option<u64> {
        fs::read_to_string(file).ok()?.trim().parse().ok()
    }

    fn field(file: &Path, name: &str) -> Option<u64> {
        let text = fs::read_to_string(file).ok()?;
        text.split_whitespace().skip_while(|word| *word != name).nth(1)?.parse().ok()
    }

    #[test]
    fn the_tightest_cgroup_above_the_process_bounds_its_memory() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        write("proc/meminfo", "MemTotal: 8 kB\nMemAvailable: 6 kB\n");
        write("proc/self/cgroup", "0::/slice/service\n");
        assert_eq!(
            (memory_below(root.path()), available_below(root.path())),
            (Some(8192), Some(6144))
        );

        write("sys/fs/cgroup/slice/service/memory.max", "max\n");
        write("sys/fs/cgroup/slice/memory.max", "4000\n");
        write("sys/fs/cgroup/slice/memory.current", "3000\n");
        write("sys/fs/cgroup/slice/memory.stat", "anon 1000\nfile 2000\n");
        assert_eq!(
            (memory_below(root.path()), available_below(root.path())),
            (Some(4000), Some(3000))
        );
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    pub fn memory_bytes() -> Option<u64> {
        None
    }

    pub fn available_memory_bytes() -> Option<u64> {
        None
    }

    pub fn flush_file_system(_: &std::path::Path) -> std::io::Result<()> {
        rustix::fs::sync();
        Ok(())
    }
}
