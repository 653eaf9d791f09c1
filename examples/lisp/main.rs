//! A small Lisp with `call/cc`, `catch` and `throw`.

mod data;
mod eval;

use data::{Scope, Value};
use std::rc::Rc;

const SESSION: &str = "\
(define checked (lambda (n) (if (< n 0) (throw 'negative n) (* n n))))
(catch 'negative (map checked '(1 2 3)))
(catch 'negative (catch 'other (map checked '(1 -2 3))))
(checked -1)
(define again 0)
(map (lambda (n) (if (< n 2) (call/cc (lambda (k) (begin (set! again k) n))) n)) '(3 1 4))
(again 10)
(again 20)
(catch 'negative (checked (call/cc (lambda (k) (begin (set! again k) 5)))))
(again -5)
(define turns 0)
(begin (call/cc (lambda (k) (set! again k))) (set! turns (+ turns 1)) (if (< turns 100000) (again 0) turns))
(define depth (lambda (n) (if n (+ 1 (depth (- n 1))) 0)))
(depth 20000)";

fn main() {
    let globals = Rc::new(Scope::default());
    for name in eval::BUILTINS {
        globals.define(name, Value::Builtin(name));
    }
    for line in SESSION.lines() {
        match data::read(line).and_then(|program| eval::run(program, globals.clone())) {
            Ok(value) => println!("> {line}\n{value}"),
            Err(problem) => println!("> {line}\nerror: {problem}"),
        }
    }
}
