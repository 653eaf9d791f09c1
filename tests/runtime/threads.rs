//! Continuations on other threads.

use std::sync::Arc;
use std::thread;

#[cps_runtime::cps]
mod programs {
    use cps_runtime::{Cont, SendCont, SendOnceCont, reset, shift};
    use std::sync::Arc;
    use std::thread::{self, ThreadId};

    fn hop() {
        shift!(|k: SendOnceCont<'static, (), Vec<ThreadId>>| thread::spawn(move || k(())).join().unwrap())
    }

    fn note(visited: &mut Vec<ThreadId>, times: usize) {
        for _ in 0..times {
            hop();
            visited.push(thread::current().id());
        }
    }

    fn tour() -> Vec<ThreadId> {
        let mut visited = vec![thread::current().id()];
        let mut twice = || note(&mut visited, 2);
        twice();
        visited
    }

    pub fn visited() -> Vec<ThreadId> {
        reset!(tour())
    }

    fn spread() -> usize {
        shift!(|k: SendCont<usize, usize>| thread::scope(|scope| {
            let k = &k;
            [0, 1, 2].map(|n| scope.spawn(move || k(n))).into_iter().map(|worker| worker.join().unwrap()).sum()
        }))
    }

    fn branch() -> usize {
        shift!(|k: Cont<usize, usize>| (0..50).map(|n| k(n % 2)).sum())
    }

    fn weigh(table: &[usize]) -> usize {
        table[spread()] * branch()
    }

    pub fn total(shared: Arc<usize>) -> usize {
        reset!({
            let table = vec![1, 10, 100];
            weigh(&table) + weigh(&table) * *shared
        })
    }

    pub fn parked(shared: Arc<usize>) -> SendCont<'static, usize, usize> {
        reset!({
            let held = shared;
            shift!(|k: SendCont<'static, usize, usize>| k) + *held
        })
    }
}

#[test]
fn a_one_shot_continuation_moves_from_thread_to_thread() {
    let visited = programs::visited();
    assert!(visited.len() == 3 && visited[0] != visited[1] && visited[1] != visited[2]);
}

#[test]
fn frames_that_threads_share_lie_under_frames_that_they_do_not() {
    let shared = Arc::new(2);
    assert_eq!(programs::total(shared.clone()), 111 * 25 * 150 * 3);
    assert_eq!(Arc::strong_count(&shared), 1);
}

#[test]
fn the_last_thread_to_let_go_drops_the_frames() {
    let shared = Arc::new(1);
    for _ in 0..20 {
        let k = programs::parked(shared.clone());
        let workers = [k.clone(), k.clone(), k]
            .map(|k| thread::spawn(move || (0..100).map(|n| k.clone().resume(n)).sum::<usize>()));
        assert_eq!(workers.map(|worker| worker.join().unwrap()), [5050; 3]);
        assert_eq!(Arc::strong_count(&shared), 1);
    }
}

#[cps_runtime::cps]
mod operators {
    use cps_runtime::{SendCont, SendOnceCont, Tag, abort, escape, finally, prompt, reset, shift, wind};
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    enum Forked<'a> {
        At(SendCont<'a, usize, Forked<'a>>),
        Done(usize),
    }

    fn fork<'a>(tag: Tag<'_, Forked<'a>>) -> usize {
        shift!(tag, Forked::At)
    }

    #[test]
    fn a_clean_up_runs_once_for_all_threads() {
        let [entries, exits, clean_ups] = &[0; 3].map(AtomicUsize::new);
        let forked = reset!(prompt!(|tag| {
            let name = String::from("shared");
            let n = wind!(
                entries.fetch_add(1, Relaxed),
                finally!(
                    prompt!(|_| escape!(|out| abort!(out, fork(tag) + name.len()))),
                    clean_ups.fetch_add(1, Relaxed)
                ),
                exits.fetch_add(1, Relaxed)
            );
            Forked::Done(n)
        }));
        let Forked::At(k) = forked else { unreachable!() };
        std::thread::scope(|scope| {
            for (thread, k) in vec![k; 4].into_iter().enumerate() {
                scope.spawn(move || {
                    for _ in 0..50 {
                        assert!(matches!(k.resume(thread), Forked::Done(n) if n == thread + 6));
                        assert_eq!(clean_ups.load(Relaxed), 0);
                    }
                });
            }
        });
        assert_eq!([entries, exits, clean_ups].map(|count| count.load(Relaxed)), [201, 201, 1]);
    }

    struct Travelling(Option<SendOnceCont<'static, (), Travelling>>);

    fn travel(tag: Tag<'_, Travelling>, visited: &mut Vec<std::thread::ThreadId>) {
        for _ in 0..3 {
            wind!(
                visited.push(std::thread::current().id()),
                prompt!(|_| shift!(tag, |k: SendOnceCont<'static, (), Travelling>| Travelling(Some(k)))),
                ()
            );
        }
    }

    #[test]
    fn tags_and_winds_go_to_other_threads() {
        let mut state = reset!(prompt!(|tag| {
            let mut visited = Vec::new();
            travel(tag, &mut visited);
            visited.dedup();
            assert_eq!(visited.len(), 4);
            Travelling(None)
        }));
        let mut moves = 0;
        while let Some(k) = state.0 {
            (state, moves) = (std::thread::spawn(|| k.resume(())).join().unwrap(), moves + 1);
        }
        assert_eq!(moves, 3);
    }
}
