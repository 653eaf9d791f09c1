//! Where the system put this thread's own stack. `stacker` tells only where it ends, and so cannot tell it from others.

use core::ops::Range;

#[cfg(any(target_os = "linux", target_os = "android"))]
pub fn addresses() -> Option<Range<usize>> {
    let mut attributes = core::mem::MaybeUninit::uninit();
    let (mut bottom, mut size) = (core::ptr::null_mut(), 0);
    // SAFETY: the first call initialises `attributes` if it succeeds. They are then read, and destroyed once.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let error = libc::pthread_attr_getstack(attributes.as_ptr(), &mut bottom, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        (error == 0).then(|| bottom.addr()..bottom.addr() + size)
    }
}

#[cfg(target_vendor = "apple")]
pub fn addresses() -> Option<Range<usize>> {
    // SAFETY: both calls only read the record of the running thread.
    let (top, size) = unsafe {
        let thread = libc::pthread_self();
        (libc::pthread_get_stackaddr_np(thread).addr(), libc::pthread_get_stacksize_np(thread))
    };
    Some(top - size..top)
}

/// On Windows this is the stack of the running fiber, if there is one.
#[cfg(windows)]
pub fn addresses() -> Option<Range<usize>> {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetCurrentThreadStackLimits(bottom: &mut usize, top: &mut usize);
    }

    let (mut bottom, mut top) = (0, 0);
    GetCurrentThreadStackLimits(&mut bottom, &mut top);
    Some(bottom..top)
}

#[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple", windows)))]
pub fn addresses() -> Option<Range<usize>> {
    None
}
