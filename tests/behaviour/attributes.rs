//! Another attribute macro sees a function as it was written, on whichever side of `#[cps]` it stands.

use cps_runtime::{OnceCont, cps, reset, shift};
use std::sync::{Arc, Mutex};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber, info, instrument};

#[derive(Default)]
struct Recorder(Mutex<Vec<&'static str>>);

impl Subscriber for Recorder {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event) {
        self.0.lock().unwrap().push("event");
    }

    fn enter(&self, _: &Id) {
        self.0.lock().unwrap().push("enter");
    }

    fn exit(&self, _: &Id) {
        self.0.lock().unwrap().push("exit");
    }
}

#[cps]
#[instrument]
fn below(text: String) -> usize {
    shift!(|k: OnceCont<(), usize>| k(()) + 1);
    info!("resumed");
    text.len()
}

#[cfg_attr(all(), instrument(fields(length = text.len())))]
#[cps]
fn above(text: String) -> usize {
    shift!(|k: OnceCont<(), usize>| k(()) + 1);
    info!("resumed");
    text.len()
}

#[test]
fn a_span_lasts_for_the_whole_function() {
    let recorder = Arc::new(Recorder::default());
    tracing::subscriber::with_default(recorder.clone(), || {
        assert_eq!(reset!(below("a".into())) + reset!(above("a".into())), 4);
    });
    assert_eq!(*recorder.0.lock().unwrap(), ["enter", "event", "exit"].repeat(2));
}
