//! Rewrites a body as chained closures, with every local travelling between them in a tuple.
//!
//! This is what lets a frame be cloned, and an answer type change. It has to know what is moved and borrowed, and has
//! no types, so it guesses in such a way that a wrong guess does not compile.
//!
//! [`lower`] makes each shifting call a statement, [`borrows`] finds where locals must be lent, [`outer`] deals with
//! what a reset takes from around it, and [`locals`] works out what each frame holds and writes the closures.

mod borrows;
mod cfg;
mod evident;
mod ir;
mod locals;
mod lower;
mod outer;
pub mod uses;

pub use cfg::split_by_cfg;
pub use evident::{is_evident, shifts_only_in_loops};
pub use outer::passed_outer_variables;

use crate::program::{Program, RegionId};
use crate::signature::Shifting;
use proc_macro2::TokenStream;
use syn::Expr;

pub fn function(program: &mut Program, id: RegionId, shifting: &mut Shifting, body: &Expr) -> syn::Result<TokenStream> {
    // `self` travels under another name, which is the one that has to be `mut`.
    if let Some(syn::FnArg::Receiver(receiver)) = shifting.signature.inputs.first_mut() {
        receiver.mutability.take_if(|_| receiver.reference.is_none());
    }
    cfg::for_each_version(body, &mut |body| {
        let mut block = lower::function(program, id, shifting, body.clone())?;
        borrows::lend(program, id, &mut block);
        locals::closures(program, id, &block, shifting.output.clone())
    })
}

pub fn reset(program: &mut Program, region: RegionId, body: &Expr) -> syn::Result<TokenStream> {
    let function = program.regions[region].function;
    cfg::for_each_version(body, &mut |body| {
        let mut block = lower::reset(program, function, body.clone())?;
        outer::adopt(program, function, body, &mut block);
        borrows::lend(program, function, &mut block);
        outer::share_end(program, region, body, &mut block);
        locals::closures(program, region, &block, None)
    })
}
