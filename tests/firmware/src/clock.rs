//! An Embassy time driver on SysTick, which both emulated boards have. On a real chip, use its HAL's driver instead.

use core::{cell::RefCell, task::Waker};

use cortex_m::peripheral::{SYST, syst::SystClkSource};
use critical_section::Mutex;
use embassy_time_driver::{Driver, TICK_HZ, time_driver_impl};
use embassy_time_queue_utils::Queue;
use portable_atomic::{AtomicU64, Ordering::Relaxed};

/// The micro:bit's. The other board's is 20 MHz, so its time runs a quarter fast.
const CORE_HZ: u64 = 16_000_000;

struct Ticker {
    ticks: AtomicU64,
    sleepers: Mutex<RefCell<Queue>>,
}

time_driver_impl!(static TICKER: Ticker = Ticker {
    ticks: AtomicU64::new(0),
    sleepers: Mutex::new(RefCell::new(Queue::new())),
});

impl Driver for Ticker {
    fn now(&self) -> u64 {
        self.ticks.load(Relaxed)
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        critical_section::with(|section| self.sleepers.borrow_ref_mut(section).schedule_wake(at, waker));
    }
}

pub(crate) fn start() {
    let mut timer = cortex_m::Peripherals::take().expect("the board is started once").SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload((CORE_HZ / TICK_HZ) as u32 - 1);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
}

/// The program's SysTick handler has to call this.
pub fn tick() {
    let now = TICKER.ticks.fetch_add(1, Relaxed) + 1;
    critical_section::with(|section| TICKER.sleepers.borrow_ref_mut(section).next_expiration(now));
}

/// Makes later ticks this many cycles long. The clock then tells no real time.
pub fn set_tick_cycles(cycles: u32) {
    // SAFETY: one write to a register that nothing else touches after `start`.
    unsafe { (*SYST::PTR).rvr.write(cycles - 1) }
}
