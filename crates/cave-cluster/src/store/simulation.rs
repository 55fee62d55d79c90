//! A seeded simulation of saves and edits under partitions, kills, restarts and full disks.
//!
//! It runs real [`Replica`]s, and records independently which write has replaced which.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use cave_geometry::Similarity;
use cave_room::replicated_map::Author;
use fastrand::Rng;

use super::{Replica, RoomData, SavedViewpoint, Storage, SyncRequest};
use crate::frame_lock::{NodeId, NodeSet};

const EVENT_COUNT: usize = 80;
/// Merging must end within this many rounds after the last fault.
const MAX_FINAL_ROUNDS: usize = 8;
const GAIN_TABLES: [&str; 2] = ["front", "left"];

#[derive(Default)]
struct Disk {
    data: RefCell<RoomData>,
    is_full: Cell<bool>,
}

impl Storage for Rc<Disk> {
    type Local = ();
    type Error = ();

    fn run_transaction<Output>(
        &mut self,
        change: impl FnOnce(&mut RoomData, &mut ()) -> Output,
    ) -> Result<Output, ()> {
        let mut data = self.data.borrow().clone();
        let output = change(&mut data, &mut ());
        if self.is_full.get() {
            return Err(());
        }
        self.data.replace(data);
        Ok(output)
    }
}

struct Process {
    id: u64,
    replica: Replica<Rc<Disk>>,
    author: Author,
}

struct Node {
    disk: Rc<Disk>,
    process: Option<Process>,
    partition: u8,
}

/// A request or its reply, on its way through the network.
struct Message {
    sender: NodeId,
    sender_process_id: u64,
    request: SyncRequest,
    reply: Option<Arc<RoomData>>,
}

/// Each write has a unique number as its value.
struct Simulation {
    nodes: Vec<Node>,
    /// The running node of a partition that comes first in this list leads it.
    leader_order: Vec<NodeId>,
    messages: Vec<Message>,
    next_number: u64,
    acknowledged_count: usize,
    /// The acknowledged writes that no acknowledged write has knowingly replaced.
    expected_numbers: BTreeSet<u64>,
}

/// Runs one random schedule, and returns its number of acknowledged writes.
///
/// # Panics
///
/// If such a write is lost, a replaced or refused one appears, or the machines do not converge.
pub fn run_random_schedule(random: &mut Rng) -> usize {
    let disks: Vec<Rc<Disk>> = (0..random.usize(2..=4)).map(|_| Rc::default()).collect();
    let node_count = disks.len() + random.usize(..=2);
    let create_node = |index: usize| {
        let disk = disks[index % disks.len()].clone();
        Node { disk, process: None, partition: 0 }
    };
    let mut simulation = Simulation {
        nodes: (0..node_count).map(create_node).collect(),
        leader_order: (0..node_count).collect(),
        messages: Vec::new(),
        next_number: 0,
        acknowledged_count: 0,
        expected_numbers: BTreeSet::new(),
    };
    for node in 0..node_count {
        simulation.start_node(node, random);
    }
    for _ in 0..EVENT_COUNT {
        simulation.run_random_event(random);
    }
    simulation.end_faults(random);
    simulation.assert_convergence();
    simulation.acknowledged_count
}

impl Simulation {
    fn run_random_event(&mut self, random: &mut Rng) {
        let node = random.usize(..self.nodes.len());
        match random.u32(..100) {
            0..20 => self.write_value(node, random),
            20..42 => self.poll_node(node),
            42..72 => self.deliver_message(random),
            72..75 => self.messages.truncate(self.messages.len() / 2),
            75..81 => self.nodes[node].partition = random.u8(..3),
            81..85 => self.nodes[node].process = None,
            85..93 => self.start_node(node, random),
            93..95 => random.shuffle(&mut self.leader_order),
            95..99 => self.nodes[node].disk.is_full.set(random.bool()),
            _ => {
                for node in &mut self.nodes {
                    node.process = None;
                }
            }
        }
    }

    /// Starts or restarts `node`, with a clock that may be far off.
    fn start_node(&mut self, node: NodeId, random: &mut Rng) {
        let id = random.u64(..);
        let mut author = Author::new(id, "");
        author.advance_clock(random.u64(..1000));
        let replica = Replica::new(self.nodes[node].disk.clone());
        self.nodes[node].process = Some(Process { id, replica, author });
    }

    /// Edits a gain, or saves, changes or deletes a viewpoint.
    fn write_value(&mut self, node: NodeId, random: &mut Rng) {
        let Some(Process { replica, author, .. }) = &mut self.nodes[node].process else { return };
        self.next_number += 1;
        let number = self.next_number;
        let result = replica.commit(|data, ()| {
            let previous_numbers = list_numbers_by_key(data);
            let key = if random.bool() {
                let wall = GAIN_TABLES[random.usize(..GAIN_TABLES.len())];
                let table = format!("[walls.{wall}]");
                data.config_edits.record_save(&table, &format!("{table}\ngain = {number}"), author);
                format!("walls.{wall}.gain")
            } else {
                let id = random.u64(..=number.min(6)).to_string();
                data.viewpoints.entries.write(&id, create_viewpoint(number, random), author);
                id
            };
            previous_numbers.get(&key).cloned().unwrap_or_default()
        });
        if let Ok(replaced_numbers) = result {
            self.acknowledged_count += 1;
            self.expected_numbers.retain(|number| !replaced_numbers.contains(number));
            self.expected_numbers.insert(number);
        }
    }

    fn list_peers(&self, node: NodeId) -> NodeSet {
        let is_reachable = |&other: &NodeId| {
            self.nodes[other].process.is_some()
                && self.nodes[other].partition == self.nodes[node].partition
        };
        let mut reachable = self.leader_order.iter().copied().filter(is_reachable);
        match reachable.next() {
            Some(leader) if leader != node => NodeSet::from_iter([leader]),
            _ => reachable.collect(),
        }
    }

    fn poll_node(&mut self, node: NodeId) {
        let peers = self.list_peers(node);
        let Some(process) = &mut self.nodes[node].process else { return };
        _ = process.replica.flush();
        for request in process.replica.create_sync_requests(peers) {
            let sender_process_id = process.id;
            self.messages.push(Message { sender: node, sender_process_id, request, reply: None });
        }
    }

    fn deliver_message(&mut self, random: &mut Rng) {
        let Some(index) = random.choice(0..self.messages.len()) else { return };
        let mut message = self.messages.swap_remove(index);
        if self.nodes[message.sender].partition != self.nodes[message.request.peer].partition {
            return;
        }
        if let Some(reply) = &message.reply {
            if let Some(process) = &mut self.nodes[message.sender].process
                && process.id == message.sender_process_id
            {
                process.replica.complete_sync(&message.request, reply);
            }
        } else if let Some(process) = &mut self.nodes[message.request.peer].process {
            process.replica.merge(&message.request.data);
            message.reply = Some(process.replica.data().clone());
            self.messages.push(message);
        }
    }

    /// Repairs the network and the disks, starts the stopped nodes, and runs until they are idle.
    fn end_faults(&mut self, random: &mut Rng) {
        for node in 0..self.nodes.len() {
            self.nodes[node].partition = 0;
            self.nodes[node].disk.is_full.set(false);
            if self.nodes[node].process.is_none() {
                self.start_node(node, random);
            }
        }
        for _ in 0..MAX_FINAL_ROUNDS {
            for node in 0..self.nodes.len() {
                self.poll_node(node);
            }
            if self.messages.is_empty() {
                return;
            }
            while !self.messages.is_empty() {
                self.deliver_message(random);
            }
        }
        panic!("the nodes still merge after {MAX_FINAL_ROUNDS} rounds");
    }

    fn assert_convergence(&self) {
        let first_data = self.nodes[0].disk.data.borrow();
        for node in &self.nodes {
            assert_eq!(*node.disk.data.borrow(), *first_data, "the disks differ");
            let replica_data = node.process.as_ref().map(|process| &**process.replica.data());
            assert_eq!(replica_data, Some(&*first_data), "a replica differs from its disk");
        }
        let numbers = list_numbers_by_key(&first_data).into_values().flatten();
        assert_eq!(BTreeSet::from_iter(numbers), self.expected_numbers);
    }
}

fn create_viewpoint(number: u64, random: &mut Rng) -> SavedViewpoint {
    SavedViewpoint {
        model_name: String::new(),
        model_id: None,
        name: String::new(),
        number,
        model_from_room: Similarity::default(),
        is_deleted: random.bool(),
    }
}

fn list_numbers_by_key(data: &RoomData) -> BTreeMap<String, Vec<u64>> {
    let mut numbers = BTreeMap::new();
    for (key, _) in data.config_edits.0.iter() {
        let versions = data.config_edits.0.get_versions(key).iter();
        let values = versions.filter_map(|version| version.value.text.as_ref()?.parse().ok());
        numbers.insert(key.to_owned(), values.collect());
    }
    for (id, _) in data.viewpoints.entries.iter() {
        let versions = data.viewpoints.entries.get_versions(id).iter();
        numbers.insert(id.to_owned(), versions.map(|version| version.value.number).collect());
    }
    numbers
}

#[cfg(test)]
mod tests {
    use cave_test_support::random::for_each_seed;

    #[test]
    fn no_acknowledged_write_is_lost_and_all_machines_converge() {
        for_each_seed(1000, |random| _ = super::run_random_schedule(random));
    }
}
