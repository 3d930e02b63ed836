//! What the subscribers of one thread share, such as a mission's relay. The first makes it, and it goes with the last.

use std::{
    cell::RefCell,
    collections::HashMap,
    ops::Deref,
    rc::{Rc, Weak},
    sync::Arc,
    thread::LocalKey,
};

/// By the address of each owner, which cannot be reused while its value keeps it alive.
pub type Registry<Owner, T> = RefCell<HashMap<*const Owner, Weak<PerThread<Owner, T>>>>;

pub struct PerThread<Owner: 'static, T: 'static> {
    value: T,
    owner: Arc<Owner>,
    registry: &'static LocalKey<Registry<Owner, T>>,
}

impl<Owner, T> PerThread<Owner, T> {
    pub fn get_or_make(
        registry: &'static LocalKey<Registry<Owner, T>>,
        owner: &Arc<Owner>,
        make: impl FnOnce(&Arc<Owner>) -> T,
    ) -> Rc<Self> {
        registry.with_borrow(|known| known.get(&Arc::as_ptr(owner))?.upgrade()).unwrap_or_else(|| {
            let made = Rc::new(Self { value: make(owner), owner: owner.clone(), registry });
            registry.with_borrow_mut(|known| known.insert(Arc::as_ptr(owner), Rc::downgrade(&made)));
            made
        })
    }
}

impl<Owner, T> Deref for PerThread<Owner, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<Owner, T> Drop for PerThread<Owner, T> {
    fn drop(&mut self) {
        // The registry is gone already if the thread is ending.
        let _ = self.registry.try_with(|known| known.borrow_mut().remove(&Arc::as_ptr(&self.owner)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    thread_local! {
        static NAMES: Registry<u8, &'static str> = Registry::default();
    }

    #[test]
    fn an_owner_has_one_value_until_its_last_holder_lets_go() {
        let (owner, other) = (Arc::new(0), Arc::new(0));
        let held = [(&owner, "first"), (&owner, "second"), (&other, "another's")]
            .map(|(owner, name)| PerThread::get_or_make(&NAMES, owner, |_| name));
        assert_eq!(held.each_ref().map(|name| ***name), ["first", "first", "another's"]);

        drop(held);
        assert_eq!(NAMES.with_borrow(HashMap::len), 0);
    }
}
