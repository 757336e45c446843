//! The objects of one kind, in the order of their names.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::text::Str;

/// A namespace and a name.
pub type Name = (Str, Str);

/// A map from `K` to objects. Its tree holds only their places, so that one compiled tree serves every kind.
pub struct Shelf<K, T> {
    places: BTreeMap<K, usize>,
    objects: Vec<Option<Arc<T>>>,
    vacant: Vec<usize>,
}

impl<K: Ord, T> Shelf<K, T> {
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&Arc<T>>
    where
        K: Borrow<Q>,
    {
        self.objects[*self.places.get(key)?].as_ref()
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.places.contains_key(key)
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.places.keys()
    }

    pub fn values(&self) -> impl Iterator<Item = &Arc<T>> {
        self.places
            .values()
            .filter_map(|place| self.objects[*place].as_ref())
    }

    /// Replaces the object of that key.
    pub fn insert(&mut self, key: K, object: Arc<T>) {
        let place = self.vacant.pop().unwrap_or_else(|| {
            self.objects.push(None);
            self.objects.len() - 1
        });
        self.objects[place] = Some(object);
        if let Some(replaced) = self.places.insert(key, place) {
            self.vacate(replaced);
        }
    }

    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<Arc<T>>
    where
        K: Borrow<Q>,
    {
        let place = self.places.remove(key)?;
        self.vacate(place)
    }

    fn vacate(&mut self, place: usize) -> Option<Arc<T>> {
        self.vacant.push(place);
        self.objects[place].take()
    }
}

impl<T> Shelf<Name, T> {
    pub fn in_namespace<'a>(
        &'a self,
        namespace: &Str,
    ) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        places_in(&self.places, namespace.clone()).filter_map(|place| self.objects[place].as_ref())
    }
}

fn places_in(places: &BTreeMap<Name, usize>, namespace: Str) -> impl Iterator<Item = usize> {
    let from_start = places.range((namespace.clone(), Str::default())..);
    from_start
        .take_while(move |((own, _), _)| *own == namespace)
        .map(|(_, place)| *place)
}

impl<K, T> Default for Shelf<K, T> {
    fn default() -> Self {
        Self {
            places: BTreeMap::new(),
            objects: Vec::new(),
            vacant: Vec::new(),
        }
    }
}

impl<K: Clone, T> Clone for Shelf<K, T> {
    fn clone(&self) -> Self {
        Self {
            places: self.places.clone(),
            objects: self.objects.clone(),
            vacant: self.vacant.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_acts_as_a_sorted_map_and_does_not_grow_as_objects_come_and_go() {
        let (mut shelf, mut map) = (Shelf::default(), BTreeMap::new());
        let mut random = fastrand::Rng::with_seed(1);
        for step in 0..2000 {
            let key: Name = (
                random.u8(..3).to_string().into(),
                random.u8(..5).to_string().into(),
            );
            if random.bool() {
                shelf.insert(key.clone(), Arc::new(step));
                map.insert(key.clone(), Arc::new(step));
            } else {
                assert_eq!(shelf.remove(&key), map.remove(&key));
            }
            assert_eq!(shelf.get(&key), map.get(&key));
            assert!(shelf.values().eq(map.values()));
            let neighbours = map
                .iter()
                .filter(|((namespace, _), _)| *namespace == key.0)
                .map(|(_, object)| object);
            assert!(shelf.in_namespace(&key.0).eq(neighbours));
        }
        assert!(shelf.objects.len() <= 3 * 5 + 1);
    }
}
