//! The alerts. One `table` holds their defaults and words, and `rules` lays the user's settings over it. From the same
//! rules, `evaluate` judges reports here, and the bundle writes what Prometheus judges.

mod evaluate;
mod rules;
pub(crate) mod table;

pub(crate) use evaluate::Evaluator;
pub(crate) use rules::{Change, Edit, Rule, Rules, Types};
