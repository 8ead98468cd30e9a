//! A piece of output with the time at which it came: microseconds, length, bytes.

use jiff::Timestamp;

const TIME_BYTES: usize = size_of::<i64>();
const HEAD_BYTES: usize = TIME_BYTES + size_of::<u16>();
const TEXT_BYTES_MAX: u16 = 16 << 10;
/// No frame is longer.
pub(super) const FRAME_BYTES_MAX: u64 = HEAD_BYTES as u64 + TEXT_BYTES_MAX as u64;

pub(super) fn encode(time: Timestamp, texts: [&[u8]; 2]) -> Vec<u8> {
    let mut frames = Vec::new();
    for text in texts.iter().flat_map(|text| text.chunks(TEXT_BYTES_MAX.into())) {
        frames.extend(time.as_microsecond().to_le_bytes());
        frames.extend(u16::try_from(text.len()).expect("it was cut to fit").to_le_bytes());
        frames.extend_from_slice(text);
    }
    frames
}

/// Takes the first frame off `bytes`, if it is whole.
pub(super) fn take<'a>(bytes: &mut &'a [u8]) -> Option<(Timestamp, &'a [u8])> {
    let (time, rest) = bytes.split_first_chunk::<TIME_BYTES>()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (text, rest) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
    let time = Timestamp::from_microsecond(i64::from_le_bytes(*time)).ok()?;
    *bytes = rest;
    Some((time, text))
}
