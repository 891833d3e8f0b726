//! Puts nodes in an order in which they can run.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The nodes that `wanted` depend on, each after its `sources`, and otherwise in their given order. Fails with a node
/// that waits for a cycle.
pub(super) fn topological(sources: &[Vec<usize>], wanted: Vec<usize>) -> Result<Vec<usize>, usize> {
    let (mut is_needed, mut readers, mut open) = (vec![false; sources.len()], vec![Vec::new(); sources.len()], wanted);
    while let Some(node) = open.pop() {
        if !std::mem::replace(&mut is_needed[node], true) {
            sources[node].iter().for_each(|&source| readers[source].push(node));
            open.extend(&sources[node]);
        }
    }
    let needed = || (0..sources.len()).filter(|&node| is_needed[node]);
    let mut waits_for: Vec<_> = sources.iter().map(Vec::len).collect();
    let mut ready: BinaryHeap<_> = needed().filter(|&node| waits_for[node] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(node)) = ready.pop() {
        order.push(node);
        for &reader in &readers[node] {
            waits_for[reader] -= 1;
            ready.extend((waits_for[reader] == 0).then_some(Reverse(reader)));
        }
    }
    needed().find(|&node| waits_for[node] > 0).map_or(Ok(order), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unused_nodes_go_and_cycles_are_found() {
        let sources = [vec![2, 2], vec![], vec![], vec![0, 4], vec![]];
        assert_eq!(topological(&sources, vec![3]), Ok(vec![2, 0, 4, 3]));
        assert_eq!(topological(&[vec![], vec![2, 0], vec![1]], vec![2]), Err(1));
    }
}
