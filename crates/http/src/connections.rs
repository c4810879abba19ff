//! Bounds open connections, so that no one address can take them all.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use toolgate_domain::limits;

#[derive(Default)]
pub struct Connections {
    by_address: Mutex<HashMap<IpAddr, usize>>,
    pub open: Gauge,
    pub refused: Counter,
}

/// Held while a connection is open.
pub struct Place(Arc<Connections>, IpAddr);

impl Connections {
    pub fn admit(self: &Arc<Self>, address: IpAddr) -> Option<Place> {
        let mut by_address = self.by_address.lock().unwrap_or_else(PoisonError::into_inner);
        let has_its_share =
            by_address.get(&address).is_some_and(|own| *own >= limits::CONNECTIONS_PER_ADDRESS);
        let most = if has_its_share { limits::CROWDED_CONNECTIONS } else { limits::CONNECTIONS };
        if self.open.get() >= most as i64 {
            self.refused.inc();
            return None;
        }
        *by_address.entry(address).or_default() += 1;
        self.open.inc();
        Some(Place(self.clone(), address))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let Self(connections, address) = self;
        let mut by_address = connections.by_address.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(own @ 2..) = by_address.remove(address) {
            by_address.insert(*address, own - 1);
        }
        connections.open.dec();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_address_leaves_room_for_others_and_all_together_are_bounded() {
        let connections = Arc::new(Connections::default());
        let fill = |last: u8| {
            std::iter::from_fn(|| connections.admit([10, 0, 0, last].into())).collect::<Vec<_>>()
        };
        let (greedy, others): (_, Vec<_>) = (fill(0), (1..100).map(fill).collect());
        assert_eq!(
            [greedy.len(), others[0].len(), others[98].len()],
            [limits::CROWDED_CONNECTIONS, limits::CONNECTIONS_PER_ADDRESS, 0]
        );
        assert_eq!(connections.open.get(), limits::CONNECTIONS as i64);
        drop((greedy, others));
        assert!(connections.open.get() == 0 && connections.by_address.lock().unwrap().is_empty());
    }
}
