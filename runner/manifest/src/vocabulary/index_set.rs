//! Sets of completion indexes.

use std::{collections::BTreeMap, fmt, ops::RangeInclusive, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A set of indexes kept as ranges, so that its size follows their number `n`, not the indexes'.
///
/// Adding, removing and looking up an index cost O(log n). It is written and serialised as in
/// Kubernetes: `0,1,3-5,8`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct IndexSet {
    /// From each range's first index to its last. No two ranges touch.
    ranges: BTreeMap<u32, u32>,
    len: u64,
}

fn range_len(first: u32, last: u32) -> u64 {
    u64::from(last - first) + 1
}

impl IndexSet {
    /// The empty set.
    pub const fn new() -> Self {
        Self { ranges: BTreeMap::new(), len: 0 }
    }

    /// The number of indexes, saturating.
    pub fn len(&self) -> u32 {
        u32::try_from(self.len).unwrap_or(u32::MAX)
    }

    /// Whether there is no index.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether `index` is in the set.
    pub fn contains(&self, index: u32) -> bool {
        self.range_around(index).is_some()
    }

    /// The smallest index.
    pub fn first(&self) -> Option<u32> {
        self.ranges.keys().next().copied()
    }

    /// The largest index.
    pub fn last(&self) -> Option<u32> {
        self.ranges.values().next_back().copied()
    }

    /// The smallest index from `from` on that is not in the set, saturating.
    pub fn next_absent(&self, from: u32) -> u32 {
        self.range_around(from).map_or(from, |(_, last)| last.saturating_add(1))
    }

    /// The smallest index from `from` on that is in the set.
    pub fn next_present(&self, from: u32) -> Option<u32> {
        let later = || self.ranges.range(from..).next().map(|(&first, _)| first);
        self.contains(from).then_some(from).or_else(later)
    }

    /// Adds `index`, and tells whether it is new.
    pub fn insert(&mut self, index: u32) -> bool {
        let len_before = self.len;
        self.insert_range(index..=index);
        self.len != len_before
    }

    /// Adds every index of `range`.
    pub fn insert_range(&mut self, range: RangeInclusive<u32>) {
        if range.is_empty() {
            return;
        }
        let (mut first, mut last) = range.into_inner();
        while let Some((&other_first, &other_last)) =
            self.ranges.range(..=last.saturating_add(1)).next_back()
            && other_last.saturating_add(1) >= first
        {
            self.len -= range_len(other_first, other_last);
            last = last.max(other_last);
            if other_first <= first {
                // The insertion below overwrites this range in place.
                first = other_first;
                break;
            }
            self.ranges.remove(&other_first);
        }
        self.ranges.insert(first, last);
        self.len += range_len(first, last);
    }

    /// Removes `index`, and tells whether it was there.
    pub fn remove(&mut self, index: u32) -> bool {
        let Some((first, last)) = self.range_around(index) else { return false };
        if first < index {
            self.ranges.insert(first, index - 1);
        } else {
            self.ranges.remove(&first);
        }
        if index < last {
            self.ranges.insert(index + 1, last);
        }
        self.len -= 1;
        true
    }

    /// Removes and returns the smallest index.
    pub fn pop_first(&mut self) -> Option<u32> {
        self.first().filter(|&first| self.remove(first))
    }

    /// Removes every index from `end` on.
    pub fn truncate(&mut self, end: u32) {
        // This splits any range that lies across `end`.
        self.remove(end);
        let dropped = self.ranges.split_off(&end);
        self.len -= dropped.into_iter().map(|(first, last)| range_len(first, last)).sum::<u64>();
    }

    /// The ranges, rising.
    pub fn ranges(
        &self,
    ) -> impl DoubleEndedIterator<Item = RangeInclusive<u32>> + ExactSizeIterator {
        self.ranges.iter().map(|(&first, &last)| first..=last)
    }

    /// The indexes, rising.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.ranges().flatten()
    }

    fn range_around(&self, index: u32) -> Option<(u32, u32)> {
        let (&first, &last) = self.ranges.range(..=index).next_back()?;
        (index <= last).then_some((first, last))
    }
}

impl FromIterator<u32> for IndexSet {
    fn from_iter<I: IntoIterator<Item = u32>>(indexes: I) -> Self {
        let mut set = Self::new();
        indexes.into_iter().for_each(|index| set.insert_range(index..=index));
        set
    }
}

impl fmt::Display for IndexSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for (first, last) in &self.ranges {
            match last - first {
                0 => write!(f, "{separator}{first}")?,
                1 => write!(f, "{separator}{first},{last}")?,
                _ => write!(f, "{separator}{first}-{last}")?,
            }
            separator = ",";
        }
        Ok(())
    }
}

impl fmt::Debug for IndexSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{self}}}")
    }
}

/// Why text is not an [`IndexSet`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidIndexes {
    /// A part is neither an index nor a range.
    #[error("{0:?} is neither an index nor a range such as 2-5")]
    Malformed(String),
    /// A part is not above what comes before it.
    #[error("indexes must rise, but {0:?} does not")]
    NotRising(String),
}

impl FromStr for IndexSet {
    type Err = InvalidIndexes;

    fn from_str(text: &str) -> Result<Self, InvalidIndexes> {
        let mut set = Self::new();
        for part in text.split(',').filter(|_| !text.is_empty()) {
            let index =
                |it: &str| it.parse::<u32>().map_err(|_| InvalidIndexes::Malformed(part.into()));
            let bounds = part.split_once('-');
            let (first, last) = bounds.unwrap_or((part, part));
            let (first, last) = (index(first)?, index(last)?);
            if (bounds.is_some() && first >= last) || set.last().is_some_and(|it| it >= first) {
                return Err(InvalidIndexes::NotRising(part.into()));
            }
            set.insert_range(first..=last);
        }
        Ok(set)
    }
}

impl Serialize for IndexSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for IndexSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
