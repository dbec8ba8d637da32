//! The list of system messages: a Treiber stack that is only ever emptied whole, and can be closed.
//!
//! The rule that the `unsafe` blocks cite: a node belongs to its sender until the compare-and-swap that links it, then
//! to the list, then to the thread that swaps the head out. No thread reads a node that it does not own, so the ABA
//! problem cannot arise.

use alloc::boxed::Box;
use core::{marker::PhantomData, ptr};

use crate::sync::{
    AtomicPtr,
    Ordering::{Acquire, Relaxed, Release},
};

struct Node<T> {
    value: T,
    next: *mut Node<T>,
}

pub(crate) struct SystemList<T> {
    /// The newest node, null, or `closed()`.
    head: AtomicPtr<Node<T>>,
    _owns: PhantomData<*mut T>,
}

// SAFETY: values are only moved in and out, never shared.
unsafe impl<T: Send> Send for SystemList<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for SystemList<T> {}

/// The head of a closed list. No node can be at this address, since nodes are aligned for a pointer.
fn closed<T>() -> *mut Node<T> {
    ptr::without_provenance_mut(1)
}

impl<T> SystemList<T> {
    pub(crate) fn new() -> Self {
        Self { head: AtomicPtr::new(ptr::null_mut()), _owns: PhantomData }
    }

    /// Hands the value back if the list is closed.
    pub(crate) fn push(&self, value: T) -> Result<(), T> {
        let node = Box::into_raw(Box::new(Node { value, next: ptr::null_mut() }));
        // The release pairs with the acquire in `replace`.
        let linked = self.head.fetch_update(Release, Relaxed, |head| {
            // SAFETY: the node is still ours.
            unsafe { (*node).next = head };
            (head != closed()).then_some(node)
        });
        // SAFETY: it was never linked, so it is still ours.
        linked.map(drop).map_err(|_| unsafe { Box::from_raw(node) }.value)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.head.load(Relaxed).addr() <= 1
    }

    /// Takes everything pushed so far, oldest first.
    pub(crate) fn take(&self) -> SystemBatch<T> {
        self.replace(ptr::null_mut())
    }

    /// Refuses every later push, and returns the values that were still in the list.
    pub(crate) fn close(&self) -> SystemBatch<T> {
        self.replace(closed())
    }

    fn replace(&self, with: *mut Node<T>) -> SystemBatch<T> {
        let swapped = self.head.fetch_update(Acquire, Relaxed, |head| (head != closed()).then_some(with));
        let (mut newest, mut oldest) = (swapped.unwrap_or_default(), ptr::null_mut());
        while !newest.is_null() {
            // SAFETY: we swapped the head out, so the whole chain is ours.
            let older = unsafe { ptr::replace(&raw mut (*newest).next, oldest) };
            (oldest, newest) = (newest, older);
        }
        SystemBatch(oldest)
    }
}

impl<T> Drop for SystemList<T> {
    fn drop(&mut self) {
        self.close();
    }
}

/// A chain of nodes that one owner has taken off the list.
pub(crate) struct SystemBatch<T>(*mut Node<T>);

// SAFETY: it owns its values.
unsafe impl<T: Send> Send for SystemBatch<T> {}
// SAFETY: a shared reference gives access to no value.
unsafe impl<T: Send> Sync for SystemBatch<T> {}

impl<T> SystemBatch<T> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_null()
    }
}

impl<T> Default for SystemBatch<T> {
    fn default() -> Self {
        Self(ptr::null_mut())
    }
}

impl<T> Iterator for SystemBatch<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        // SAFETY: the chain is ours, and each node came from a box.
        let node = (!self.is_empty()).then(|| unsafe { Box::from_raw(self.0) })?;
        self.0 = node.next;
        Some(node.value)
    }
}

impl<T> Drop for SystemBatch<T> {
    fn drop(&mut self) {
        self.for_each(drop);
    }
}
