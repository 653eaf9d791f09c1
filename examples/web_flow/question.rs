//! What the form can ask, and which answers each question accepts.

use crate::orders::Order;
use std::fmt;
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

// These bound what a continuation and a journal hold.
pub const MOST_GUESTS: usize = 8;
const LONGEST_NAME: usize = 100;

/// Letters and symbols that are drawn as nothing: the Hangul fillers, the empty Braille cell, the stand-in for an
/// object, two blank hieroglyphs and the null notehead.
const BLANKS: &str = "\u{115f}\u{1160}\u{3164}\u{ffa0}\u{2800}\u{fffc}\u{13441}\u{13442}\u{1d159}";

/// `earlier` is the answer from before the tickets were changed.
#[derive(Clone)]
pub enum Question {
    Buyer,
    Count { earlier: Option<usize> },
    Guest { number: usize, count: usize, earlier: String },
    Confirm(Order),
}

/// The name of the step in a journal. It is not the page's title, so that can be reworded while pages are stored.
impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buyer => write!(f, "buyer"),
            Self::Count { .. } => write!(f, "count"),
            Self::Guest { number, count, .. } => write!(f, "guest {number} of {count}"),
            Self::Confirm(_) => write!(f, "confirm"),
        }
    }
}

pub enum Answer<'a> {
    Name(&'a str),
    Count(usize),
    Confirmed(bool),
}

impl Question {
    /// The answer that `text` gives, or what to tell the user.
    pub fn read<'a>(&self, text: &'a str) -> Result<Answer<'a>, String> {
        let text = text.trim();
        match self {
            Self::Buyer | Self::Guest { .. } => read_name(text).map(Answer::Name),
            Self::Count { .. } => read_count(text).map(Answer::Count),
            Self::Confirm(_) => Ok(Answer::Confirmed(text == "yes")),
        }
    }
}

fn read_name(text: &str) -> Result<&str, String> {
    if !(1..=LONGEST_NAME).contains(&text.chars().count()) {
        Err(format!("Enter a name of 1 to {LONGEST_NAME} characters."))
    } else if !text.chars().any(is_visible) {
        Err("Enter a name with at least one visible character.".to_owned())
    } else {
        Ok(text)
    }
}

fn is_visible(character: char) -> bool {
    use GeneralCategoryGroup::{Letter, Number, Punctuation, Symbol};
    matches!(character.general_category_group(), Letter | Number | Punctuation | Symbol) && !BLANKS.contains(character)
}

fn read_count(text: &str) -> Result<usize, String> {
    match text.parse() {
        Ok(count @ 1..=MOST_GUESTS) => Ok(count),
        _ => Err(format!("Enter a number from 1 to {MOST_GUESTS}.")),
    }
}
