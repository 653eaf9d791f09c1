//! A *route* is a value that finds a `&mut` again, for the cases in which the steps are known only at run time.
//!
//! A cursor that walks down a tree takes any number of steps, and a function that returns a `&mut` takes steps that its
//! caller cannot see. The macro puts those steps in a closure, from the place where they start, the *origin*. A branch
//! then follows the route from its own copy of the origin.

use super::borrowers::TypeOf;
use super::refind::found;
use crate::with_room;
use alloc::sync::Arc;

type Steps<'a, Origin, Target> = dyn Fn(&mut Origin) -> &mut Target + Send + Sync + 'a;

/// Its closure may hold the route that it continues, so following and dropping it are both recursive.
pub struct Route<'a, Origin: ?Sized, Target: ?Sized>(Option<Arc<Steps<'a, Origin, Target>>>);

impl<Origin: ?Sized, Target: ?Sized> Clone for Route<'_, Origin, Target> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Origin: ?Sized, Target: ?Sized> Drop for Route<'_, Origin, Target> {
    fn drop(&mut self) {
        with_room(|| self.0 = None);
    }
}

/// A route, bare or in an `Option` or a `Result`. It stands for a `&'r mut` in the same wrapping.
pub trait Routed<'r> {
    type Origin: ?Sized;
    type Target: ?Sized;
    type Reference;

    fn follow(&self, origin: &'r mut Self::Origin) -> Self::Reference;
}

impl<'r, Origin: ?Sized, Target: ?Sized + 'r> Routed<'r> for Route<'_, Origin, Target> {
    type Origin = Origin;
    type Target = Target;
    type Reference = &'r mut Target;

    #[inline]
    fn follow(&self, origin: &'r mut Origin) -> &'r mut Target {
        let steps = found(self.0.as_ref());
        with_room(move || steps(origin))
    }
}

impl<'r, R: Routed<'r>> Routed<'r> for Option<R> {
    type Origin = R::Origin;
    type Target = R::Target;
    type Reference = Option<R::Reference>;

    #[inline]
    fn follow(&self, origin: &'r mut R::Origin) -> Self::Reference {
        Some(self.as_ref()?.follow(origin))
    }
}

impl<'r, R: Routed<'r>, E: Clone> Routed<'r> for Result<R, E> {
    type Origin = R::Origin;
    type Target = R::Target;
    type Reference = Result<R::Reference, E>;

    #[inline]
    fn follow(&self, origin: &'r mut R::Origin) -> Self::Reference {
        Ok(self.as_ref().map_err(E::clone)?.follow(origin))
    }
}

#[inline]
pub fn follow<'r, R: Routed<'r>>(route: R, origin: &'r mut R::Origin) -> R::Reference {
    route.follow(origin)
}

/// The type that a route leads to, which the next route for the same cursor has to lead to as well.
#[inline]
pub fn target_type<'r, R: Routed<'r>>(_: &R) -> TypeOf<R::Target> {
    TypeOf::NEW
}

/// A `&'r mut`, bare or in an `Option` or a `Result`.
#[diagnostic::on_unimplemented(
    message = "this `{Self}` was made from a `&mut`, and is alive across a multi-shot shift",
    label = "a branch can find this again only if it is a `&mut`, or an `Option` or a `Result` of one",
    note = "keep an index or a key, and borrow after the shift"
)]
pub trait Wrapped<'r> {
    type Target: ?Sized;
    /// The same with `()` for the reference.
    type Wrapping;

    fn wrapping(self) -> Self::Wrapping;
    fn target(self) -> &'r mut Self::Target;
}

#[diagnostic::do_not_recommend]
impl<'r, T: ?Sized> Wrapped<'r> for &'r mut T {
    type Target = T;
    type Wrapping = ();

    #[inline]
    fn wrapping(self) {}

    #[inline]
    fn target(self) -> Self {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<'r, T: ?Sized> Wrapped<'r> for Option<&'r mut T> {
    type Target = T;
    type Wrapping = Option<()>;

    #[inline]
    fn wrapping(self) -> Option<()> {
        self.map(|_| ())
    }

    #[inline]
    fn target(self) -> &'r mut T {
        found(self)
    }
}

#[diagnostic::do_not_recommend]
impl<'r, T: ?Sized, E> Wrapped<'r> for Result<&'r mut T, E> {
    type Target = T;
    type Wrapping = Result<(), E>;

    #[inline]
    fn wrapping(self) -> Result<(), E> {
        self.map(|_| ())
    }

    #[inline]
    fn target(self) -> &'r mut T {
        found(self)
    }
}

/// What [`Wrapped::wrapping`] gives.
pub trait Wrapping {
    type Around<R>;

    fn around<R>(self, route: R) -> Self::Around<R>;
}

impl Wrapping for () {
    type Around<R> = R;

    #[inline]
    fn around<R>(self, route: R) -> R {
        route
    }
}

impl Wrapping for Option<()> {
    type Around<R> = Option<R>;

    #[inline]
    fn around<R>(self, route: R) -> Option<R> {
        self.map(|()| route)
    }
}

impl<E> Wrapping for Result<(), E> {
    type Around<R> = Result<R, E>;

    #[inline]
    fn around<R>(self, route: R) -> Result<R, E> {
        self.map(|()| route)
    }
}

/// The route that `steps` describe. The two types come first, so that `rustc` knows them inside the closure.
#[inline]
pub fn route<'a, W: Wrapping, Origin: ?Sized, Target: ?Sized>(
    wrapping: W,
    _: (TypeOf<Origin>, TypeOf<Target>),
    steps: impl Fn(&mut Origin) -> &mut Target + Send + Sync + 'a,
) -> W::Around<Route<'a, Origin, Target>> {
    wrapping.around(Route(Some(Arc::new(steps))))
}
