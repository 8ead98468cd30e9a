//! The console, as an open page uses it: a stream of server-sent events, each a rendered view.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::home::Home;

pub struct Console {
    address: String,
    token_query: String,
}

impl Console {
    pub fn open(home: &Home) -> Result<Self> {
        let url = home.run(&["console"])?.stdout;
        let parts = url.trim().strip_prefix("http://").and_then(|rest| rest.split_once("/?"));
        let (address, token_query) = parts.context("`runner console` printed no URL")?;
        Ok(Self { address: address.to_owned(), token_query: token_query.to_owned() })
    }

    /// Times the first view of a job.
    pub fn job_page(&self, job: &str) -> Result<Duration> {
        let started = Instant::now();
        first_view(&self.job_view(job)?, job)?;
        Ok(started.elapsed())
    }

    /// Keeps a job's page open while `work` runs.
    pub fn watch<T>(&self, job: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let page = self.job_view(job)?;
        first_view(&page, job)?;
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &page, &mut io::sink()));
            let result = work();
            page.shutdown(Shutdown::Both)?;
            result
        })
    }

    /// HTTP/1.0, so that the events come without chunking.
    fn job_view(&self, job: &str) -> Result<TcpStream> {
        let Self { address, token_query } = self;
        let mut page = TcpStream::connect(address)?;
        let request = format!(
            "GET /views/job?namespace=default&name={job}&{token_query} HTTP/1.0\r\nHost: {address}\r\n\r\n"
        );
        page.write_all(request.as_bytes())?;
        Ok(page)
    }
}

fn first_view(page: &TcpStream, job: &str) -> Result<()> {
    let view =
        BufReader::new(page).lines().map_while(Result::ok).find(|line| line.starts_with("data:"));
    ensure!(view.is_some_and(|view| view.contains(job)), "the console did not show {job}");
    Ok(())
}
