//! Tests the decoder on the frames that the docs describe, and on damaged ones.

#[path = "../../../tests/remote/wire.rs"]
mod documented_frames;

use std::{vec, vec::Vec};

use documented_frames::{WELCOME, answer, batch, hello, receipt};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::{Frame, MAX_BATCH, MAX_ENTRIES_BYTES, recode};

/// A batch of version 2, whose one message has a trace context.
fn traced_batch(parent: &str, state: &str) -> Vec<u8> {
    let mut frame = batch(0, "jobs", &[("a", None, &[])]);
    frame[14] |= 4;
    let context = [&[parent.len() as u8], parent.as_bytes(), &(state.len() as u16).to_be_bytes(), state.as_bytes()];
    frame.splice(17..17, context.concat());
    frame
}

fn frames() -> impl Strategy<Value = Vec<u8>> {
    let bytes = || prop::collection::vec(any::<u8>(), 0..12);
    let message = (prop::sample::select(&["", "a", "é.b"][..]), any::<Option<u64>>(), bytes());
    prop_oneof![
        any::<([u16; 2], u128, u64)>().prop_map(|(versions, sender, link)| hello(versions, sender, link)),
        prop::sample::select(vec![WELCOME.to_vec(), vec![6], vec![7], traced_batch("00-a-b-01", "é=1")]),
        (0..1u64 << 63, prop::collection::vec(message, 1..6)).prop_map(|(first, messages)| {
            let messages: Vec<_> = messages.iter().map(|(name, question, it)| (*name, *question, &it[..])).collect();
            batch(first, "jobs", &messages)
        }),
        (any::<(u64, u16)>(), 0..=8u8).prop_map(|((first, count), code)| receipt(first, count, code)),
        (any::<u64>(), bytes()).prop_map(|(question, reply)| answer(question, 0, &reply)),
        (any::<u64>(), 1..=9u8).prop_map(|(question, code)| answer(question, code, "pourquoi é".as_bytes())),
        any::<u64>().prop_map(|question| [&[5][..], &question.to_be_bytes()].concat()),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_frame_survives_decoding_and_a_damaged_one_is_refused_or_is_a_frame(
        frame in frames(),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        prop_assert_eq!(recode(&frame), Ok(frame.clone()));
        let mut damaged = frame.clone();
        damage.iter().for_each(|(place, byte)| *place.get_mut(&mut damaged) = *byte);
        for bytes in [&damaged[..], &frame[..damage[0].0.index(frame.len())]] {
            if let Ok(again) = recode(bytes) {
                prop_assert!(again.len() <= bytes.len(), "it made bytes up");
            }
        }
    }
}

#[test]
fn each_limit_has_its_own_complaint() {
    let many = |count| batch(0, "jobs", &vec![("a", None, &[][..]); count]);
    let changed = |place: usize, byte| {
        let mut frame = many(1);
        frame[place] = byte;
        frame
    };
    assert!(recode(&many(512)).is_ok());
    assert_eq!(recode(&[&WELCOME[..], b"a later field"].concat()), Ok(WELCOME.into()));
    for (frame, complaint) in [
        (vec![], "ends too soon"),
        (vec![8], "is of an unknown kind"),
        (many(0), "ends too soon"),
        (many(513), "has more than 512 messages"),
        (batch(u64::MAX, "jobs", &[("a", None, &[])]), "has a message number that is too high"),
        (changed(10, 0xff), "has a text that is not UTF-8"),
        (changed(14, 0), "starts with a message that has no type"),
        (changed(14, 9), "has a message with an unknown flag"),
        (changed(17, 0xff), "ends too soon"),
        (traced_batch("", &"a".repeat(513)), "has a trace state of over 512 bytes"),
        (receipt(0, 1, 10), "has an unknown code"),
    ] {
        assert_eq!(recode(&frame), Err(complaint));
    }
}

#[test]
fn a_full_batch_of_empty_messages_is_decoded_within_the_limit_on_memory() {
    let bytes = batch(0, "jobs", &[("a", None, &[][..]); MAX_BATCH]);
    let Ok(Frame::Batch(decoded)) = Frame::decode(&bytes) else { panic!("it is not a batch") };
    assert_eq!(decoded.entries.len(), MAX_BATCH);
    assert!(decoded.entries.capacity() * size_of_val(&decoded.entries[0]) <= MAX_ENTRIES_BYTES);
}
