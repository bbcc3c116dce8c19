//! Takes Telnet's commands out of a stream of text (RFC 854).
//!
//! PuTTY and some other terminals begin by offering options. Nobody typed those bytes.

/// "Interpret as command". It never occurs in UTF-8.
const IAC: u8 = 255;
const WILL: u8 = 251;
const DONT: u8 = 254;
/// These two begin and end a subnegotiation. `SE` is also the lowest command.
const SB: u8 = 250;
const SE: u8 = 240;
/// A subnegotiation that never ends must not swallow all that follows.
const MAX_SUBNEGOTIATION: usize = 512;

#[derive(Debug, Clone, Copy, Default)]
pub(super) enum TelnetFilter {
    #[default]
    Text,
    Command,
    Option,
    Subnegotiation {
        length: usize,
        follows_iac: bool,
    },
}

impl TelnetFilter {
    /// Takes the stream's next byte, and tells whether it is text.
    pub fn is_text(&mut self, byte: u8) -> bool {
        let is_text = match self {
            Self::Text => byte != IAC,
            Self::Command => byte == IAC || byte < SE,
            Self::Option | Self::Subnegotiation { .. } => false,
        };
        *self = match (*self, byte) {
            (Self::Text, IAC) => Self::Command,
            (Self::Command, WILL..=DONT) => Self::Option,
            (Self::Command, SB) => Self::Subnegotiation { length: 0, follows_iac: false },
            (Self::Subnegotiation { follows_iac: true, .. }, SE) => Self::Text,
            (Self::Subnegotiation { length, follows_iac }, _) if length < MAX_SUBNEGOTIATION => {
                Self::Subnegotiation {
                    length: length + 1,
                    follows_iac: byte == IAC && !follows_iac,
                }
            }
            _ => Self::Text,
        };
        is_text
    }

    pub fn text(&mut self, bytes: &[u8]) -> impl Iterator<Item = u8> {
        bytes.iter().copied().filter(|&byte| self.is_text(byte))
    }
}
