//! What a connection has in flight, and whether its client can send any more.
//!
//! No request says how many its client allows itself. So the window is taken to be the most that it had in flight
//! before its last answer. A wrong guess costs a saved PUT, or the usual wait.

#[derive(Default)]
pub struct Window {
    requests: usize,
    weight: usize,
    /// The most requests since it last had none.
    peak: usize,
    /// The peak as of the last answer.
    size: usize,
}

impl Window {
    pub fn send(&mut self, weight: usize) {
        self.requests += 1;
        self.weight += weight;
        self.peak = self.peak.max(self.requests);
    }

    pub fn answer(&mut self, weight: usize) {
        self.requests -= 1;
        self.weight -= weight;
        self.size = self.peak;
        if self.requests == 0 {
            self.peak = 0;
        }
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// A client that has gone past its supposed window has a larger one, which is not known yet.
    pub fn is_full(&self) -> bool {
        self.requests > 0 && self.requests == self.size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends so many requests, says after which of them the window was full, and answers them all.
    fn round(window: &mut Window, requests: usize) -> Vec<usize> {
        let mut send = || {
            window.send(10);
            window.is_full()
        };
        let full = (1..=requests).filter(|_| send()).collect();
        (0..requests).for_each(|_| window.answer(10));
        full
    }

    #[test]
    fn the_window_is_learnt_from_the_last_round() {
        let mut window = Window::default();
        let full = [5, 5, 3, 100, 1, 1].map(|requests| round(&mut window, requests));
        assert_eq!(full, [vec![], vec![5], vec![], vec![3], vec![], vec![1]]);
        assert_eq!((window.weight(), window.is_full()), (0, false));
    }
}
