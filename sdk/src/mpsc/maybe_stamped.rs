//! One end of a tokio channel, whose messages either have stamps or do not. An unbounded channel that is not measured
//! has none, because even empty stamps would take up cache lines.

use core::fmt;

use tokio::sync::mpsc::{UnboundedSender, WeakUnboundedSender};

use super::Envelope;

#[derive(Clone)]
pub(super) enum MaybeStamped<B, S, Possible = ()> {
    /// The messages have no stamps. For a kind of channel that is always stamped, `Possible` is uninhabited, so the
    /// compiler removes this case.
    Bare(B, Possible),
    Stamped(S),
}

/// Evaluates an expression on whichever end a [`MaybeStamped`] holds.
macro_rules! either {
    ($channel_end:expr, $end:ident => $expression:expr) => {
        match $channel_end {
            MaybeStamped::Bare($end, _) => $expression,
            MaybeStamped::Stamped($end) => $expression,
        }
    };
}
pub(super) use either;

impl<B: fmt::Debug, S: fmt::Debug, Possible> fmt::Debug for MaybeStamped<B, S, Possible> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        either!(self, end => end.fmt(f))
    }
}

pub(super) type UnboundedTx<T> = MaybeStamped<UnboundedSender<T>, UnboundedSender<Envelope<T>>>;
pub(super) type WeakUnboundedTx<T> = MaybeStamped<WeakUnboundedSender<T>, WeakUnboundedSender<Envelope<T>>>;

impl<T> UnboundedTx<T> {
    pub(super) async fn closed(&self) {
        either!(self, tx => tx.closed().await);
    }

    pub(super) fn is_closed(&self) -> bool {
        either!(self, tx => tx.is_closed())
    }

    pub(super) fn same_channel(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bare(own, ()), Self::Bare(other, ())) => own.same_channel(other),
            (Self::Stamped(own), Self::Stamped(other)) => own.same_channel(other),
            _ => false,
        }
    }

    pub(super) fn downgrade(&self) -> WeakUnboundedTx<T> {
        match self {
            Self::Bare(tx, ()) => MaybeStamped::Bare(tx.downgrade(), ()),
            Self::Stamped(tx) => MaybeStamped::Stamped(tx.downgrade()),
        }
    }

    pub(super) fn strong_count(&self) -> usize {
        either!(self, tx => tx.strong_count())
    }

    pub(super) fn weak_count(&self) -> usize {
        either!(self, tx => tx.weak_count())
    }
}

impl<T> WeakUnboundedTx<T> {
    pub(super) fn upgrade(&self) -> Option<UnboundedTx<T>> {
        Some(match self {
            Self::Bare(weak, ()) => MaybeStamped::Bare(weak.upgrade()?, ()),
            Self::Stamped(weak) => MaybeStamped::Stamped(weak.upgrade()?),
        })
    }

    pub(super) fn strong_count(&self) -> usize {
        either!(self, weak => weak.strong_count())
    }

    pub(super) fn weak_count(&self) -> usize {
        either!(self, weak => weak.weak_count())
    }
}
