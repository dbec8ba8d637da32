use std::fs;

use super::Shop;
use crate::rig::S;

const KEEP: usize = 40;
const MAX_BYTES: u64 = 200_000;

/// A fault every four minutes, of actors that come and go. One in five pages, and the rest are short.
#[test]
fn a_day_of_faults_leaves_the_memory_flat_and_the_folder_within_its_limits() {
    const MESSAGE_TYPES: [&str; 7] = ["A", "B", "C", "D", "E", "F", "G"];
    let mut shop = Shop::new(&format!("incidents.keep: {KEEP}\nincidents.max_bytes: {MAX_BYTES}"));
    let (mut held, mut by_hour, mut most) = ((0, 0), Vec::new(), (0, 0));
    for hour in 0..24 {
        let mut fault = |nth: usize| {
            let [culprit, victim] = ["worker", "front"].map(|it| shop.actor(&format!("{it}{}", nth % 3), it));
            let hang = shop.hang(&culprit, MESSAGE_TYPES[nth % 7]);
            shop.relay(&victim, &culprit, 5);
            let lasts = if nth.is_multiple_of(5) { 20 } else { 5 };
            (0..lasts).for_each(|_| shop.step(2 * S));
            drop(hang);
            (0..(240 - 2 * lasts) / 10).for_each(|_| shop.step(10 * S));

            let sizes = fs::read_dir(shop.dir.path()).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len());
            let (count, bytes) = sizes.fold((0, 0), |sum, size| (sum.0 + 1, sum.1 + size));
            assert!(count <= KEEP && bytes <= MAX_BYTES, "{count} files of {bytes} bytes");
            most = (most.0.max(count), most.1.max(bytes));
        };
        let more = allocation_counter::measure(|| (15 * hour..15 * (hour + 1)).for_each(&mut fault));
        held = (held.0 + more.bytes_current, held.1 + more.count_current);
        by_hour.push(held);
    }
    assert!(most.0 == KEEP || most.1 > MAX_BYTES * 9 / 10, "no limit was reached: {most:?}");
    assert!(shop.stories().iter().filter(|story| story.contains("MailboxStalled")).count() >= 10);
    // The last 20 hours have 300 faults. Only the charts' history, which goes by the real clock, is still filling, and that
    // takes no more allocations.
    let is_flat = |held: &(i64, i64)| held.0 - by_hour[3].0 < 200_000 && held.1 - by_hour[3].1 < 150;
    assert!(by_hour[4..].iter().all(is_flat), "bytes and allocations held after each hour: {by_hour:?}");
}
