use tenrun_tensor::Tensor;

/// What a reply follows. A string converts to a chat of one message from the user.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Prompt {
    /// Goes through the chat template. If the folder has none, one message is read as plain text.
    Chat(Vec<Message>),
    /// Is read as it is, special tokens included.
    Text(String),
    /// Is read as it is.
    Tokens(Vec<u32>),
    /// For an encoder that takes no text, such as Whisper's.
    Features {
        /// The encoder's only input.
        input: Tensor,
        /// What the decoder starts with. If it is empty, the folder's start token.
        tokens: Vec<u32>,
    },
}

/// One turn of a chat.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// `system`, `user`, `assistant`, or another that the template knows.
    pub role: String,
    /// It stays text, even where it spells one of the model's special tokens.
    pub content: String,
}

impl Message {
    /// A message of any role.
    pub fn new(role: impl Into<String>, content: impl Into<String>) -> Self {
        Self { role: role.into(), content: content.into() }
    }

    /// The instructions that a chat opens with.
    pub fn system(content: impl Into<String>) -> Self {
        Self::new("system", content)
    }

    /// What the user says.
    pub fn user(content: impl Into<String>) -> Self {
        Self::new("user", content)
    }

    /// What the model has said.
    pub fn assistant(content: impl Into<String>) -> Self {
        Self::new("assistant", content)
    }
}

impl From<&str> for Prompt {
    fn from(text: &str) -> Self {
        Self::Chat(vec![Message::user(text)])
    }
}

impl From<String> for Prompt {
    fn from(text: String) -> Self {
        Self::Chat(vec![Message::user(text)])
    }
}

impl<Messages: AsRef<[Message]>> From<&Messages> for Prompt {
    fn from(messages: &Messages) -> Self {
        Self::Chat(messages.as_ref().to_vec())
    }
}
