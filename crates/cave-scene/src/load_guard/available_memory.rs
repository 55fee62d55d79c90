//! Measures how much more memory a load may take, from Linux's `/proc` and `/sys/fs/cgroup`.
//!
//! `sysinfo` is not used, because it reads no resource limits.

use std::fs;
use std::path::Path;

const KIB: u64 = 1 << 10;
/// This fraction of a machine's or a cgroup's memory is left for frames and for other processes.
const MARGIN_DIVISOR: u64 = 20;
const MIN_MARGIN_BYTES: u64 = 64 << 20;
const MAX_MARGIN_BYTES: u64 = 1 << 30;
/// `malloc` and the GPU's allocator map address space in blocks of 64 MiB.
const ADDRESS_SPACE_MARGIN_BYTES: u64 = 96 << 20;
/// Version 1 of cgroups represents the absence of a limit by a value above this.
const MAX_CGROUP_LIMIT: u64 = 1 << 60;

/// The memory that is left under one limit, after that limit's margin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AvailableMemory {
    pub byte_count: u64,
    /// The limit's name, for messages.
    pub limit_name: &'static str,
}

/// A resource limit of the process.
struct ProcessLimit {
    /// The start of its line in `/proc/self/limits`.
    limit_key: &'static str,
    /// The start of the line of `/proc/self/status` that it applies to.
    usage_key: &'static str,
    name: &'static str,
}

const PROCESS_LIMITS: [ProcessLimit; 2] = [
    ProcessLimit {
        limit_key: "Max address space",
        usage_key: "VmSize:",
        name: "the process's address space limit",
    },
    ProcessLimit {
        limit_key: "Max data size",
        usage_key: "VmData:",
        name: "the process's data size limit",
    },
];

/// The file names of one version of cgroups.
struct CgroupLayout {
    /// The controller's name in `/proc/self/cgroup`, and its directory in `/sys/fs/cgroup`.
    controller: &'static str,
    limit_files: &'static [&'static str],
    usage_file: &'static str,
    /// The keys of `memory.stat` for the page cache, which the kernel frees on demand.
    page_cache_keys: [&'static str; 2],
}

const CGROUP_LAYOUTS: [CgroupLayout; 2] = [
    CgroupLayout {
        controller: "",
        limit_files: &["memory.max", "memory.high"],
        usage_file: "memory.current",
        page_cache_keys: ["active_file ", "inactive_file "],
    },
    CgroupLayout {
        controller: "memory",
        limit_files: &["memory.limit_in_bytes"],
        usage_file: "memory.usage_in_bytes",
        page_cache_keys: ["total_active_file ", "total_inactive_file "],
    },
];

/// Returns the tightest limit, or `None` if none can be read. `root` is the file system's root.
pub(super) fn measure_available_memory(root: &Path) -> Option<AvailableMemory> {
    let process_limits = PROCESS_LIMITS.iter().filter_map(|limit| measure_process(root, limit));
    let cgroup_limits = CGROUP_LAYOUTS.iter().filter_map(|layout| measure_cgroups(root, layout));
    process_limits.chain(cgroup_limits).chain(measure_machine(root)).min()
}

/// Swap space does not count, because a frame cannot wait for it.
fn measure_machine(root: &Path) -> Option<AvailableMemory> {
    let text = fs::read_to_string(root.join("proc/meminfo")).ok()?;
    let margin = compute_margin(find_number(&text, "MemTotal:")? * KIB);
    let byte_count = (find_number(&text, "MemAvailable:")? * KIB).saturating_sub(margin);
    Some(AvailableMemory { byte_count, limit_name: "the machine's memory" })
}

fn measure_process(root: &Path, limit: &ProcessLimit) -> Option<AvailableMemory> {
    let max_bytes = read_number(&root.join("proc/self/limits"), limit.limit_key)?;
    let used_bytes = read_number(&root.join("proc/self/status"), limit.usage_key)? * KIB;
    let byte_count = max_bytes.saturating_sub(used_bytes + ADDRESS_SPACE_MARGIN_BYTES);
    Some(AvailableMemory { byte_count, limit_name: limit.name })
}

/// Returns the tightest limit of the process's cgroup and its ancestors.
fn measure_cgroups(root: &Path, layout: &CgroupLayout) -> Option<AvailableMemory> {
    let memberships = fs::read_to_string(root.join("proc/self/cgroup")).ok()?;
    let cgroup_path = memberships.lines().find_map(|line| {
        let (_hierarchy_id, remainder) = line.split_once(':')?;
        let (controllers, path) = remainder.split_once(":/")?;
        controllers.split(',').any(|name| name == layout.controller).then_some(path)
    })?;
    let mount_point = root.join("sys/fs/cgroup").join(layout.controller);
    let ancestors = Path::new(cgroup_path).ancestors();
    let byte_count =
        ancestors.filter_map(|path| measure_cgroup(&mount_point.join(path), layout)).min()?;
    Some(AvailableMemory { byte_count, limit_name: "the cgroup's memory limit" })
}

fn measure_cgroup(directory: &Path, layout: &CgroupLayout) -> Option<u64> {
    let limits =
        layout.limit_files.iter().filter_map(|name| read_number(&directory.join(name), ""));
    let max_bytes = limits.min().filter(|&limit| limit < MAX_CGROUP_LIMIT)?;
    let statistics = fs::read_to_string(directory.join("memory.stat")).unwrap_or_default();
    let page_cache_bytes: u64 =
        layout.page_cache_keys.iter().filter_map(|key| find_number(&statistics, key)).sum();
    let used_bytes =
        read_number(&directory.join(layout.usage_file), "")?.saturating_sub(page_cache_bytes);
    Some(max_bytes.saturating_sub(used_bytes + compute_margin(max_bytes)))
}

fn compute_margin(total_bytes: u64) -> u64 {
    (total_bytes / MARGIN_DIVISOR).clamp(MIN_MARGIN_BYTES, MAX_MARGIN_BYTES)
}

fn read_number(path: &Path, key: &str) -> Option<u64> {
    find_number(&fs::read_to_string(path).ok()?, key)
}

/// Parses the word after `key` in the first line that starts with `key`.
fn find_number(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use cave_test_support::directory::TestDirectory;

    use super::*;

    const MIB: u64 = 1 << 20;

    /// Creates a machine with 8,000 MiB, of which 4,000 are available, and a process of 1,000 MiB.
    fn create_machine() -> TestDirectory {
        let root = TestDirectory::empty();
        root.write("proc/meminfo", "MemTotal: 8192000 kB\nMemAvailable:  4096000 kB\n");
        root.write("proc/self/limits", "Max address space    unlimited   unlimited   bytes\n");
        root.write("proc/self/status", "VmPeak:\t 9 kB\nVmSize:\t 1024000 kB\n");
        root
    }

    fn measure_mebibytes(root: &TestDirectory) -> (u64, &'static str) {
        let available = measure_available_memory(root.root()).unwrap();
        (available.byte_count / MIB, available.limit_name)
    }

    #[test]
    fn machine_keeps_a_twentieth_of_its_memory() {
        assert_eq!(measure_mebibytes(&create_machine()), (3600, "the machine's memory"));
    }

    #[test]
    fn soft_address_space_limit_applies() {
        let root = create_machine();
        root.write("proc/self/limits", format!("Max address space {} unlimited", 1250 * MIB));
        assert_eq!(measure_mebibytes(&root), (154, "the process's address space limit"));
    }

    #[test]
    fn limit_of_a_parent_cgroup_applies_and_excludes_the_page_cache() {
        let root = create_machine();
        root.write("proc/self/cgroup", "0::/system.slice/cave.service\n");
        root.write("sys/fs/cgroup/system.slice/cave.service/memory.max", "max\n");
        root.write("sys/fs/cgroup/system.slice/memory.max", (2000 * MIB).to_string());
        root.write("sys/fs/cgroup/system.slice/memory.current", (1500 * MIB).to_string());
        let statistics = format!("inactive_file {}\nactive_file {}\n", 200 * MIB, 100 * MIB);
        root.write("sys/fs/cgroup/system.slice/memory.stat", statistics);
        assert_eq!(measure_mebibytes(&root), (700, "the cgroup's memory limit"));
    }

    #[test]
    fn version_1_cgroup_of_a_container_applies() {
        let root = create_machine();
        root.write("proc/self/cgroup", "5:cpu,cpuacct:/\n4:memory:/docker/1234\n0::/\n");
        root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", (500 * MIB).to_string());
        root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", (100 * MIB).to_string());
        assert_eq!(measure_mebibytes(&root), (336, "the cgroup's memory limit"));
    }

    #[test]
    fn system_without_proc_has_no_limit() {
        assert_eq!(measure_available_memory(TestDirectory::empty().root()), None);
    }
}
