//! The evaluator: a plain recursive function, in which Lisp's control operators are written with `cps_runtime`'s.

pub use evaluator::{BUILTINS, run};

#[cps_runtime::cps]
mod evaluator {
    use crate::data::{Lambda, Outcome, Scope, Value};
    use cps_runtime::{Cont, Exit, abort, capture, escape, jump, reset, shift};
    use std::rc::Rc;

    pub const BUILTINS: [&str; 8] = ["+", "-", "*", "<", "list", "map", "call/cc", "throw"];

    /// A `catch` that is under way, with those around it.
    #[derive(Clone)]
    struct Catch<'a> {
        label: String,
        exit: Exit<Value>,
        outer: Option<&'a Catch<'a>>,
    }

    pub fn run(program: Value, scope: Rc<Scope>) -> Outcome {
        reset!(Ok(eval(program, scope, None)))
    }

    fn fail(problem: String) -> ! {
        shift!(|_| Err(problem))
    }

    fn eval(form: Value, scope: Rc<Scope>, catches: Option<&Catch<'_>>) -> Value {
        match &form {
            Value::Symbol(name) => owner(&scope, name).variables.borrow()[&**name].clone(),
            Value::List(items) if !items.is_empty() => eval_list(&items[0], &items[1..], &scope, catches),
            _ => form.clone(),
        }
    }

    fn owner<'a>(scope: &'a Scope, name: &str) -> &'a Scope {
        scope.owner(name).unwrap_or_else(|| fail(format!("`{name}` is not defined")))
    }

    fn eval_list(head: &Value, rest: &[Value], scope: &Rc<Scope>, catches: Option<&Catch<'_>>) -> Value {
        let eval_here = |form: &Value| eval(form.clone(), scope.clone(), catches);
        let keyword = if let Value::Symbol(name) = head { name } else { "" };
        match (keyword, rest) {
            ("quote", [datum]) => datum.clone(),
            ("if", [test, yes, no]) => eval_here(if matches!(eval_here(test), Value::Number(0)) { no } else { yes }),
            ("begin", [_, ..]) => rest.iter().map(|form| eval_here(form)).last().unwrap(),
            ("lambda", [Value::List(parameters), body]) => Value::Lambda(Rc::new(Lambda {
                parameters: parameters.clone(),
                body: body.clone(),
                scope: scope.clone(),
            })),
            ("define" | "set!", [Value::Symbol(name), form]) => {
                let value = eval_here(form);
                let target: &Scope = if keyword == "define" { scope } else { owner(scope, name) };
                target.define(name, value);
                rest[0].clone()
            }
            ("catch", [label, body]) => {
                let label = eval_here(label).to_string();
                escape!(|tag| eval(
                    body.clone(),
                    scope.clone(),
                    Some(&Catch { label, exit: tag.exit(), outer: catches })
                ))
            }
            _ => apply(eval_here(head), rest.iter().map(|form| eval_here(form)).collect(), catches),
        }
    }

    fn apply(procedure: Value, arguments: Vec<Value>, catches: Option<&Catch<'_>>) -> Value {
        match (&procedure, &arguments[..]) {
            (Value::Lambda(lambda), _) if lambda.parameters.len() == arguments.len() => {
                let scope = Scope { outer: Some(lambda.scope.clone()), ..Scope::default() };
                for (name, value) in lambda.parameters.iter().zip(&arguments) {
                    scope.define(&name.to_string(), value.clone());
                }
                eval(lambda.body.clone(), Rc::new(scope), catches)
            }
            (Value::Continuation(k), [value]) => jump!(k, value.clone()),
            (Value::Builtin("call/cc"), [receiver]) => capture!(|k: Cont<'static, Value, Outcome>| {
                apply(receiver.clone(), vec![Value::Continuation(k)], catches)
            }),
            (Value::Builtin("throw"), [label, value]) => throw(&label.to_string(), value, catches),
            (Value::Builtin("map"), [function, Value::List(items)]) => {
                let results: Vec<Value> =
                    items.iter().map(|item| apply(function.clone(), vec![item.clone()], catches)).collect();
                Value::List(results.into())
            }
            (Value::Builtin("list"), items) => Value::List(items.into()),
            (Value::Builtin(operator), &[Value::Number(a), Value::Number(b)]) => {
                Value::Number(arithmetic(operator, a, b))
            }
            _ => fail(format!("{procedure} cannot take {}", Value::List(arguments.as_slice().into()))),
        }
    }

    fn throw(label: &str, value: &Value, catches: Option<&Catch<'_>>) -> ! {
        match std::iter::successors(catches, |catch| catch.outer).find(|catch| catch.label == label) {
            Some(catch) => abort!(catch.exit, value.clone()),
            None => fail(format!("nothing catches `{label}`")),
        }
    }

    fn arithmetic(operator: &str, a: i64, b: i64) -> i64 {
        let result = match operator {
            "+" => a.checked_add(b),
            "-" => a.checked_sub(b),
            "*" => a.checked_mul(b),
            "<" => Some((a < b).into()),
            _ => None,
        };
        result.unwrap_or_else(|| fail(format!("({operator} {a} {b}) has no result")))
    }
}
