//! An incident as a document for people. `contents` says what it holds, as `blocks`, and `html`, `markdown` and `text`
//! each write those in one form. Every text in a block is raw, and is made safe by whoever writes it.

mod blocks;
mod chart;
mod contents;
mod evidence;
pub(crate) mod html;
pub(crate) mod markdown;
#[cfg(test)]
mod tests;
#[cfg(feature = "cli")]
pub(crate) mod text;

#[cfg(feature = "cli")]
pub(crate) use contents::how_long;
pub(crate) use contents::of;
