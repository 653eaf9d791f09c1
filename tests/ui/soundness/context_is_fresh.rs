// A context, a step or a task cannot be stashed, or swapped for another.
use cps_runtime::__private::{Once, a::task, a::then, reset, ret};

fn stash_context() {
    let mut stash = None;
    reset::<(), ()>(|cx| {
        stash = Some(cx);
        panic!()
    })
}

fn swap_step() {
    reset::<(), ()>(|outer| ret(reset::<(), ()>(|_inner| ret((), outer)), panic!()))
}

fn reuse_context() {
    reset::<(), ()>(|cx| then(cx, Once, (), |_| ret((), cx), |(), (), cx| ret((), cx)))
}

fn stash_task() {
    let mut stash = None;
    reset(|cx| task(cx, Once, async |task| stash = Some(task)))
}

fn main() {}
