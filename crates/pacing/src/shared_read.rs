//! Lets one read answer all who need the same fact at about the same time.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

/// The last answer to a read, and when that read began.
pub struct SharedRead<T>(Mutex<Option<(Instant, T)>>);

impl<T> Default for SharedRead<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Clone> SharedRead<T> {
    /// Starts from the answer to a read that began at this time.
    pub fn knowing(answer: T, began: Instant) -> Self {
        Self(Mutex::new(Some((began, answer))))
    }

    /// The answer to a read that began less than `age` before `asked`. Callers that queue here share the next read,
    /// which begins after all of them have asked.
    pub async fn get<E>(
        &self,
        asked: Instant,
        age: Duration,
        read: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let mut last = self.0.lock().await;
        if let Some((began, answer)) = &*last
            && *began + age > asked
        {
            return Ok(answer.clone());
        }

        let began = Instant::now();
        let answer = read.await?;
        *last = Some((began, answer.clone()));
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn those_who_ask_during_a_read_share_the_next_one() {
        let shared = SharedRead::default();
        let reads = Cell::new(0);
        let ask_after = async |millis| {
            tokio::time::sleep(Duration::from_millis(millis)).await;
            let read = async {
                reads.set(reads.get() + 1);
                tokio::time::sleep(Duration::from_millis(10)).await;
                Ok::<_, ()>(reads.get())
            };
            shared.get(Instant::now(), Duration::ZERO, read).await
        };

        assert_eq!(tokio::join!(ask_after(0), ask_after(2), ask_after(4)), (Ok(1), Ok(2), Ok(2)));
    }
}
