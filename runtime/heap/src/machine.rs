//! How much memory the process may use.

use std::fs;
use std::path::Path;

/// The machine's memory in bytes, or the limit of the process's control group if that is lower and is to be obeyed.
pub fn available_memory(obeys_container: bool) -> usize {
    // SAFETY: `sysconf` only reads.
    let physical = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as usize * page_size();
    let groups = obeys_container.then(|| fs::read_to_string("/proc/self/cgroup").ok()).flatten();
    let limit = groups.and_then(|groups| container_limit(&groups, |path| fs::read_to_string(path).ok()));
    limit.map_or(physical, |limit| limit.min(physical))
}

/// The largest heap that `ulimit -v` and `ulimit -d` leave room for. It reserves twice its size, and threads need some too.
pub(crate) fn mappable_heap() -> usize {
    let limits = [libc::RLIMIT_AS, libc::RLIMIT_DATA].map(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the pointer is to an `rlimit`.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur as usize
    });
    limits[0].min(limits[1]).saturating_sub(rjit_abi::layout::space::HEAP) / 4
}

/// The lowest limit of any group that encloses ours, in either version of control groups. A container may see
/// its own group as the root, and that is one of them too.
fn container_limit(groups: &str, read: impl Fn(&Path) -> Option<String>) -> Option<usize> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("/sys/fs/cgroup/memory", "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let limit_in = |group: &Path| read(&Path::new(mount).join(group).join(file))?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(limit_in).min()
    };
    groups.lines().filter_map(limit_of).min()
}

pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(groups: &str, files: &[(&str, &str)]) -> Option<usize> {
        container_limit(groups, |path| Some(files.iter().find(|(name, _)| Path::new(name) == path)?.1.to_string()))
    }

    #[test]
    fn the_lowest_enclosing_limit_counts() {
        let files = [("/sys/fs/cgroup/a/b/memory.max", "max\n"), ("/sys/fs/cgroup/a/memory.max", "4096\n")];
        assert_eq!(limit("0::/a/b\n", &files), Some(4096));
        assert_eq!(limit("0::/c\n", &files), None);
    }

    #[test]
    fn a_version_1_container_sees_its_group_as_the_root() {
        let files = [("/sys/fs/cgroup/memory/memory.limit_in_bytes", "8192\n")];
        assert_eq!(limit("5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n", &files), Some(8192));
    }
}
