//! Behind `.cps()` the macro cannot see how a multi-shot method takes its receiver. Each way works on a local and on a
//! temporary.

use cps_runtime::{Cont, cps, reset, shift};

type Totals = Vec<usize>;

#[cps(Totals, multi)]
fn bit() -> usize {
    shift!(|k: Cont<usize, Totals>| [k(0), k(1)].concat())
}

#[derive(Clone)]
struct Tally(Vec<usize>);

#[cps(Totals, multi)]
impl Tally {
    fn peek(&self) -> usize {
        self.0.len() + bit().cps()
    }

    fn grow(&mut self, by: usize) -> usize {
        self.0.push(bit().cps() + by);
        self.0.iter().sum()
    }

    fn finish(mut self, by: usize) -> usize {
        self.0.push(bit().cps() + by);
        self.0.into_iter().sum()
    }
}

/// Not `Clone`.
struct Fixed(usize);

#[cps(Totals, multi)]
impl Fixed {
    fn peek(&self, by: usize) -> usize {
        bit().cps() + self.0 + by
    }

    fn finish(self) -> usize {
        bit().cps() + self.0
    }
}

#[cps(Totals, multi)]
fn with_arguments_that_fork() -> [usize; 3] {
    [
        Tally(vec![10]).grow(bit().cps()).cps(),
        Tally(vec![20]).finish(bit().cps()).cps(),
        Fixed(30).peek(bit().cps()).cps(),
    ]
}

#[test]
fn a_temporary_is_borrowed_changed_or_taken() {
    assert_eq!(reset!(vec![Tally(vec![10]).peek().cps()]), [1, 2]);
    assert_eq!(reset!(vec![Tally(vec![10]).grow(5).cps()]), [15, 16]);
    assert_eq!(reset!(vec![Tally(vec![10]).finish(5).cps()]), [15, 16]);
}

#[test]
fn a_temporary_that_is_not_changed_need_not_be_clone() {
    assert_eq!(reset!(vec![Fixed(3).peek(0).cps()]), [3, 4]);
    assert_eq!(reset!(vec![Fixed(3).finish().cps()]), [3, 4]);
}

#[test]
fn each_resumption_of_the_arguments_has_its_own_temporary() {
    let totals = reset!(vec![with_arguments_that_fork().cps().iter().sum()]);
    assert_eq!(totals, (0..64usize).map(|bits| 60 + bits.count_ones() as usize).collect::<Totals>());
}

#[test]
fn a_mutable_local_is_changed_and_then_taken() {
    let totals = reset!({
        let mut tally = Tally(Vec::new());
        tally.grow(10).cps();
        vec![tally.finish(100).cps()]
    });
    assert_eq!(totals, [110, 111, 111, 112]);
}

#[cps(Totals, multi)]
fn grow_beside(pair: &mut (Tally, Vec<usize>)) -> usize {
    let others = &pair.1;
    let sum = pair.0.grow(1).cps();
    sum + others.len()
}

#[test]
fn a_borrow_of_another_field_is_read_after_the_call_has_given_its_loan_back() {
    let totals = reset!({
        let mut pair = (Tally(vec![]), vec![0; 10]);
        vec![grow_beside(&mut pair).cps()]
    });
    assert_eq!(totals, [11, 12]);
}

#[test]
fn a_local_that_is_not_clone_is_consumed_after_a_call_that_turns_out_one_shot() {
    struct Ticket(usize);

    impl Ticket {
        fn redeem(self, bonus: usize) -> usize {
            self.0 + bonus
        }
    }

    #[cps]
    fn visit<T>(_: &mut T) -> usize {
        shift!(|k: cps_runtime::OnceCont<usize, usize>| k(1) * 10)
    }

    let lent = reset!({
        let mut ticket = Some(Ticket(2));
        let bonus = visit(&mut ticket).cps();
        ticket.ok_or(bonus).map_or(0, |ticket| ticket.0)
    });
    let field = reset!({
        let mut tickets = (Ticket(3), Ticket(4));
        let bonus = visit(&mut tickets).cps();
        tickets.1.redeem(bonus)
    });
    let changed_before = reset!({
        let mut tickets = vec![Ticket(5)];
        tickets.push(Ticket(6));
        let bonus = visit(&mut ()).cps();
        tickets.into_iter().map(|ticket| ticket.redeem(bonus)).sum::<usize>()
    });
    assert_eq!((lent, field, changed_before), (20, 50, 130));
}
