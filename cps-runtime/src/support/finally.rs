//! `finally!` is a local whose destructor is the clean-up. Where frames are cloned, the clones share it.

use alloc::sync::Arc;

pub struct Finally<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> Drop for Finally<F> {
    #[inline]
    fn drop(&mut self) {
        if let Some(cleanup) = self.0.take() {
            cleanup();
        }
    }
}

#[inline]
pub fn finally<F: FnOnce()>(cleanup: F) -> Finally<F> {
    Finally(Some(cleanup))
}

/// For multi-shot code: the clean-up runs when the last branch or continuation lets go.
#[inline]
pub fn finally_shared<F: FnOnce()>(cleanup: F) -> Arc<Finally<F>> {
    Arc::new(finally(cleanup))
}
