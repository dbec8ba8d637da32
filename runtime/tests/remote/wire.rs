//! Frames spelled out as `docs/runtime/remote.md` has them, which pins them as of version 1. The decoder's own tests use them too.

use std::vec::Vec;

pub(crate) const WELCOME: [u8; 7] = [1, 0, 1, 0, 0x10, 0, 0];

pub(crate) fn hello([lowest, highest]: [u16; 2], sender: u128, link: u64) -> Vec<u8> {
    [&[0][..], &lowest.to_be_bytes(), &highest.to_be_bytes(), &sender.to_be_bytes(), &link.to_be_bytes()].concat()
}

/// Each message is a type, a question's number if it is one, and a payload.
pub(crate) fn batch(first: u64, actor: &str, messages: &[(&str, Option<u64>, &[u8])]) -> Vec<u8> {
    let name = |name: &str| [&[name.len() as u8], name.as_bytes()].concat();
    let mut frame = [&[2][..], &first.to_be_bytes(), &name(actor)].concat();
    for (place, &(message_type, question, payload)) in messages.iter().enumerate() {
        let has_type = place == 0 || messages[place - 1].0 != message_type;
        frame.push(u8::from(has_type) | u8::from(question.is_some()) << 1);
        frame.extend(if has_type { name(message_type) } else { Vec::new() });
        frame.extend(question.into_iter().flat_map(u64::to_be_bytes));
        frame.extend((payload.len() as u32).to_be_bytes());
        frame.extend(payload);
    }
    frame
}

pub(crate) fn receipt(first: u64, count: u16, code: u8) -> Vec<u8> {
    [&[3][..], &first.to_be_bytes(), &count.to_be_bytes(), &[code]].concat()
}

pub(crate) fn answer(question: u64, code: u8, rest: &[u8]) -> Vec<u8> {
    [&[4][..], &question.to_be_bytes(), &[code], rest].concat()
}
