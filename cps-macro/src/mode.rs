//! [`Mode`]: what a shift may do with its continuation.

/// What a shift may do with the code that it interrupts. A caller's mode has to cover those of its callees.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Mode {
    /// It may keep that code as a continuation. If not, it either goes on at once or drops the code.
    pub keeps: bool,
    /// It may resume the continuation more than once, which is called *multi-shot*.
    pub clones: bool,
    /// It may resume the continuation on another thread.
    pub sends: bool,
    /// A call of a function out of sight may need more than the other three say. Only `rustc` knows.
    pub unknown: bool,
}

impl Mode {
    /// Keeps nothing. This is the least mode, and that of plain code.
    pub const ESCAPE: Self = Self { keeps: false, clones: false, sends: false, unknown: false };
    pub const ONCE: Self = Self { keeps: true, ..Self::ESCAPE };
    pub const MULTI: Self = Self { clones: true, ..Self::ONCE };
    pub const SEND: Self = Self { sends: true, ..Self::ONCE };
    pub const UNKNOWN: Self = Self { unknown: true, ..Self::ESCAPE };

    /// The least mode that covers both.
    pub fn join(self, other: Self) -> Self {
        Self {
            keeps: self.keeps || other.keeps,
            clones: self.clones || other.clones,
            sends: self.sends || other.sends,
            unknown: self.unknown || other.unknown,
        }
    }

    /// Without what functions out of sight may add.
    pub fn known(self) -> Self {
        Self { unknown: false, ..self }
    }

    pub fn may_clone(self) -> bool {
        self.clones || self.unknown
    }

    /// The runtime's type for a continuation of this mode.
    pub fn continuation_name(self) -> &'static str {
        match (self.clones, self.sends) {
            (false, false) => "OnceCont",
            (true, false) => "Cont",
            (false, true) => "SendOnceCont",
            (true, true) => "SendCont",
        }
    }
}
