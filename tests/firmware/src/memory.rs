//! The heap, and how much of it and of the stack is used.

use core::{
    alloc::{GlobalAlloc, Layout},
    mem::MaybeUninit,
};

use cortex_m_rt::STACK_PAINT_VALUE;
use embedded_alloc::LlffHeap;
use portable_atomic::{AtomicUsize, Ordering::Relaxed};

const HEAP_BYTES: usize = 8 * 1024 + 256;

/// `LlffHeap` works in a critical section, so an interrupt handler may allocate. The counts are only for the checks.
struct CountingHeap {
    heap: LlffHeap,
    peak: AtomicUsize,
    allocations: AtomicUsize,
}

#[global_allocator]
static HEAP: CountingHeap =
    CountingHeap { heap: LlffHeap::empty(), peak: AtomicUsize::new(0), allocations: AtomicUsize::new(0) };

// SAFETY: every call is passed on as it is.
unsafe impl GlobalAlloc for CountingHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let block = unsafe { self.heap.alloc(layout) };
        self.peak.fetch_max(self.heap.used(), Relaxed);
        self.allocations.fetch_add(1, Relaxed);
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.heap.dealloc(block, layout) }
    }
}

pub(crate) fn init_heap() {
    let memory = cortex_m::singleton!(: MaybeUninit<[u8; HEAP_BYTES]> = MaybeUninit::uninit());
    // SAFETY: `singleton!` gives its memory once, and for ever.
    unsafe { HEAP.heap.init(memory.expect("the board is started once").as_mut_ptr() as usize, HEAP_BYTES) }
}

pub fn heap_used() -> usize {
    HEAP.heap.used()
}

pub fn heap_peak() -> usize {
    HEAP.peak.load(Relaxed)
}

pub fn allocations() -> usize {
    HEAP.allocations.load(Relaxed)
}

/// How much of the pattern that the stack was filled with at reset has been overwritten.
pub fn stack_peak() -> usize {
    unsafe extern "C" {
        static _stack_end: u32;
        static _stack_start: u32;
    }
    let (bottom, top) = (&raw const _stack_end as usize, &raw const _stack_start as usize);
    // SAFETY: the words are in RAM, and the search ends below any that is in use.
    let is_used = |&address: &usize| unsafe { (address as *const u32).read_volatile() } != STACK_PAINT_VALUE;
    (bottom..top).step_by(4).find(is_used).map_or(0, |deepest| top - deepest)
}
