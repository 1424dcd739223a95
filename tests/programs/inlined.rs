// inlined TURNS: a Rust chain whose last call only DWARF knows of.
struct Counter<T>(T);

trait Work {
    fn work(&self);
}

#[inline(always)]
fn innermost(turns: u64) {
    unsafe { std::arch::asm!("2: dec {0}", "jnz 2b", inout(reg) turns => _) } // BURN
}

impl<T: Copy + Into<u64>> Work for Counter<T> {
    #[inline(never)]
    fn work(&self) {
        innermost(self.0.into());
    }
}

fn main() {
    let turns: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    Counter(turns).work();
    println!("done");
}
