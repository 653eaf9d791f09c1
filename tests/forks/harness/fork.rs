// The oracle: `choose` forks the process. Prints a line for each branch of the program that the argument names.
use std::cell::RefCell;

unsafe extern "C" {
    fn fork() -> i32;
    fn wait(status: *mut i32) -> i32;
}

thread_local!(static PATH: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) });

fn choose(n: usize) -> usize {
    let last = PATH.with_borrow(|path| domain::width(path, n)) - 1;
    let is_child = |_: &usize| {
        // SAFETY: the process has one thread.
        if unsafe { fork() } == 0 {
            return true;
        }
        let mut status = 1;
        // SAFETY: `status` is valid for a write.
        unsafe { wait(&mut status) };
        assert_eq!(status, 0);
        false
    };
    let chosen = (0..last).find(is_child).unwrap_or(last);
    PATH.with_borrow_mut(|path| path.push(chosen));
    chosen
}

fn finish(result: Option<String>) -> ! {
    println!("{:?} {result:?} {:x}", PATH.take(), domain::TRACE.get());
    std::process::exit(0)
}

fn fail() -> ! {
    finish(None)
}

fn main() {
    finish(Some(run(&std::env::args().nth(1).unwrap())))
}
