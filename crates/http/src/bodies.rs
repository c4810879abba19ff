//! One budget for the memory that large request bodies take together.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use axum::body::{Body, Bytes, HttpBody};
use hyper::body::{Frame, Incoming, SizeHint};
use toolgate_domain::limits;

#[derive(Debug, thiserror::Error)]
#[error("the server is reading too many large requests; try again shortly")]
pub struct Crowded;

#[derive(Clone, Default)]
pub struct Budget(Arc<AtomicUsize>);

/// What one request has taken. Keep it until the request is answered, since what was parsed lives as long.
pub struct Share {
    budget: Budget,
    taken: AtomicUsize,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.0.fetch_sub(*self.taken.get_mut(), Relaxed);
    }
}

impl Budget {
    pub fn meter(&self, body: Incoming) -> (Body, Option<Arc<Share>>) {
        if body.size_hint().upper().is_some_and(|bytes| bytes <= limits::SMALL_BODY_BYTES as u64) {
            return (Body::new(body), None);
        }
        let share = Arc::new(Share { budget: self.clone(), taken: AtomicUsize::new(0) });
        (
            Body::new(Metered { body, free: limits::SMALL_BODY_BYTES, share: share.clone() }),
            Some(share),
        )
    }
}

struct Metered {
    body: Incoming,
    free: usize,
    share: Arc<Share>,
}

impl HttpBody for Metered {
    type Data = Bytes;
    type Error = axum::BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let Some(frame) = ready!(Pin::new(&mut self.body).poll_frame(context)).transpose()? else {
            return Poll::Ready(None);
        };
        let length = frame.data_ref().map_or(0, Bytes::len);
        let charged = length.saturating_sub(self.free);
        self.free -= length - charged;
        self.share.taken.fetch_add(charged, Relaxed);
        let is_over = charged > 0
            && self.share.budget.0.fetch_add(charged, Relaxed) + charged
                > limits::BODIES_IN_MEMORY_BYTES;
        Poll::Ready(Some(if is_over { Err(Crowded.into()) } else { Ok(frame) }))
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
