//! The bytes that have been fed to a parser.

/// The buffer goes back and forth between a `Parser` and its body, so that neither has to share it. The one that is
/// not running has `None`.
pub type Lent = Option<Box<Buffer>>;

#[derive(Default)]
pub struct Buffer {
    pub(super) bytes: Vec<u8>,
    /// How many of them have been consumed.
    pub(super) position: usize,
    /// How many earlier bytes have been removed from `bytes`.
    pub(super) dropped: u64,
    pub(super) is_ended: bool,
}

impl Buffer {
    pub(super) fn extend(&mut self, chunk: &[u8]) {
        // Removing the consumed bytes moves the others. Waiting until half are consumed keeps the cost linear.
        if self.position >= self.bytes.len() - self.position {
            self.bytes.drain(..self.position);
            self.dropped += std::mem::take(&mut self.position) as u64;
        }
        self.bytes.extend_from_slice(chunk);
    }
}
