//! Messages in and out a second, from two counts.

use std::time::Duration;

/// User messages enqueued and dequeued, a second.
pub(crate) type Rates = [f32; 2];

/// A rate looks back over one to two of these, or over what there is.
const SPAN_MS: u32 = 1000;
/// Over less than this, one message more or less would swing it too far.
const SHORTEST_MS: u32 = 100;

/// The counts at two earlier times. Everything is kept to its low 32 bits, since every actor has one of these.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rate(Option<[CountsAt; 2]>);

#[derive(Clone, Copy, Debug)]
struct CountsAt {
    at_ms: std::num::NonZeroU32,
    counts: [u32; 2],
}

impl Rate {
    /// Takes in the counts of enqueues and dequeues. It may be called again with the same ones.
    #[inline]
    pub(super) fn observe(&mut self, counts: [u64; 2], now: Duration) -> Option<Rates> {
        let at_ms = (now.as_millis() as u32).try_into().unwrap_or(std::num::NonZeroU32::MIN);
        let now = CountsAt { at_ms, counts: counts.map(|count| count as u32) };
        let since_ms = |then: &CountsAt| now.at_ms.get().wrapping_sub(then.at_ms.get());
        let [older, newer] = self.0.get_or_insert([now; 2]);
        if since_ms(newer) >= SPAN_MS {
            *older = std::mem::replace(newer, now);
        }
        // A count can dip, as a refused send is taken back.
        let rate = |nth: usize| (now.counts[nth].wrapping_sub(older.counts[nth]) as i32).max(0) as f32 * 1e3;
        let elapsed_ms = since_ms(older);
        (elapsed_ms >= SHORTEST_MS).then(|| [0, 1].map(|nth| rate(nth) / elapsed_ms as f32))
    }
}
