// Counts words with the standard library, for the sake of its deeply inlined generics.
use std::collections::{BTreeMap, HashMap};

struct Tally<T>(Vec<T>);

impl<T: Ord> Tally<T> {
    #[inline(never)]
    fn rank(&mut self) {
        self.0.sort();
    }
}

fn main() {
    let mut hashed = HashMap::new();
    for word in std::env::args().flat_map(|text| text.split('/').map(String::from).collect::<Vec<_>>()) {
        *hashed.entry(word).or_insert(0) += 1;
    }
    let ordered: BTreeMap<_, _> = hashed.into_iter().collect();
    let mut tally = Tally(ordered.into_iter().collect());
    tally.rank();
    println!("{:?}", tally.0);
}
