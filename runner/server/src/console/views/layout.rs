//! Arranges a graph without cycles in columns, so that every edge points to the right.

use std::collections::HashSet;

/// A node's place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Cell {
    pub column: usize,
    /// In half rows, so that a short column can be centred beside a tall one.
    pub half_row: usize,
}

/// The sets of two or more nodes that edges join. Each starts with its lowest node, and goes on by
/// distance from that one, so its beginning is connected too.
pub(super) fn groups(node_count: usize, edges: &[(usize, usize)]) -> Vec<Vec<usize>> {
    let mut neighbours = vec![Vec::new(); node_count];
    for &(from, to) in edges {
        neighbours[from].push(to);
        neighbours[to].push(from);
    }
    let mut met = vec![false; node_count];
    let mut groups = Vec::new();
    for first in 0..node_count {
        if met[first] || neighbours[first].is_empty() {
            continue;
        }
        met[first] = true;
        let (mut group, mut next) = (vec![first], 0);
        while let Some(&node) = group.get(next) {
            let unmet = |other: &&usize| !std::mem::replace(&mut met[**other], true);
            group.extend(neighbours[node].iter().filter(unmet));
            next += 1;
        }
        groups.push(group);
    }
    groups
}

/// Puts each node one column after the last that it follows, and near the rows of those.
pub(super) fn place(node_count: usize, edges: &[(usize, usize)]) -> Vec<Cell> {
    let mut before = vec![Vec::new(); node_count];
    edges.iter().for_each(|&(from, to)| before[to].push(from));

    let mut placed = vec![false; node_count];
    let mut columns: Vec<Vec<usize>> = Vec::new();
    while placed.contains(&false) {
        let open = || (0..node_count).filter(|node| !placed[*node]);
        let ready = |node: &usize| before[*node].iter().all(|from| placed[*from]);
        let mut column: Vec<_> = open().filter(ready).collect();
        // Jobs name each other, so a finished one can come to be in a cycle with later ones.
        if column.is_empty() {
            column.extend(open().next());
        }
        column.iter().for_each(|node| placed[*node] = true);
        columns.push(column);
    }

    let rows = columns.iter().map(Vec::len).max().unwrap_or(0);
    let mut cells = vec![Cell::default(); node_count];
    for (column, nodes) in columns.iter_mut().enumerate() {
        nodes.sort_by_cached_key(|node| {
            let sum: usize = before[*node].iter().map(|from| cells[*from].half_row).sum();
            16 * sum / before[*node].len().max(1)
        });
        for (row, node) in nodes.iter().enumerate() {
            cells[*node] = Cell { column, half_row: rows - nodes.len() + 2 * row };
        }
    }
    cells
}

/// The ends of an edge, and between them where it changes its height to pass the `taken` cells.
/// The half rows beside a node are the gaps between it and its neighbours.
pub(super) fn route(from: Cell, to: Cell, taken: &HashSet<Cell>) -> Vec<Cell> {
    let (mut route, mut half_row) = (vec![from], from.half_row);
    for column in from.column + 1..to.column {
        if taken.contains(&Cell { column, half_row }) {
            half_row = if half_row == from.half_row { half_row + 1 } else { from.half_row };
            route.push(Cell { column, half_row });
        }
    }
    route.push(to);
    route
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(node_count: usize, edges: &[(usize, usize)]) -> Vec<(usize, usize)> {
        place(node_count, edges).iter().map(|cell| (cell.column, cell.half_row)).collect()
    }

    #[test]
    fn a_diamond_is_drawn_as_one() {
        assert_eq!(places(4, &[(3, 1), (3, 2), (1, 0), (2, 0)]), [(2, 1), (1, 0), (1, 2), (0, 1)]);
    }

    #[test]
    fn edges_that_need_not_cross_do_not() {
        assert_eq!(places(4, &[(0, 3), (1, 2)]), [(0, 0), (0, 2), (1, 2), (1, 0)]);
    }

    #[test]
    fn a_long_edge_passes_through_no_node() {
        let cells = place(5, &[(0, 1), (1, 2), (1, 3), (2, 4), (3, 4), (0, 4)]);
        let route = route(cells[0], cells[4], &cells.iter().copied().collect());
        let route: Vec<_> = route.iter().map(|cell| (cell.column, cell.half_row)).collect();
        assert_eq!(route, [(0, 1), (1, 2), (2, 1), (3, 1)]);
    }

    #[test]
    fn a_cycle_is_laid_out_all_the_same() {
        assert_eq!(places(2, &[(0, 1), (1, 0)]), [(0, 0), (1, 0)]);
    }

    #[test]
    fn groups_leave_out_lone_nodes() {
        assert_eq!(groups(6, &[(4, 0), (4, 2), (5, 3)]), [vec![0, 4, 2], vec![3, 5]]);
    }
}
