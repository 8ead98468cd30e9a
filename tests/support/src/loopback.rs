//! Plain HTTP to a server on loopback, with full control of the headers.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use crate::PATIENCE;

/// A response whose body has not been read yet.
#[derive(Debug)]
pub struct Reply {
    /// The status code.
    pub status: u16,
    /// The headers, by their names in lower case.
    pub headers: BTreeMap<String, String>,
    body: BufReader<TcpStream>,
}

/// Sends a request such as `GET /`. Its `Host` is `address`, unless `headers` has another.
#[track_caller]
pub fn request(address: &str, line: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let length = body.len().to_string();
    let mut all = BTreeMap::from([("Host", address), ("Content-Length", &length)]);
    all.extend(headers.iter().copied());
    let head: String = all.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let mut stream = TcpStream::connect(address).expect(address);
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(format!("{line} HTTP/1.1\r\n{head}\r\n{body}").as_bytes()).unwrap();

    let mut body = BufReader::new(stream);
    let mut lines = body.by_ref().lines().map(Result::unwrap);
    let status = lines.next().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
    let header = |line: String| {
        line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
    };
    let headers = lines.map_while(header).collect();
    Reply { status, headers, body }
}

impl Reply {
    /// A body of known length.
    #[track_caller]
    pub fn text(self) -> String {
        std::io::read_to_string(self.body.take(self.headers["content-length"].parse().unwrap()))
            .unwrap()
    }

    /// The JSON of each server-sent event. The server must send each in one chunk.
    pub fn events(self) -> impl Iterator<Item = serde_json::Value> {
        let data = |line: String| Some(serde_json::from_str(line.strip_prefix("data:")?).unwrap());
        self.body.lines().map(Result::unwrap).filter_map(data)
    }
}
