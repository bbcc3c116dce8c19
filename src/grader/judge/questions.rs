//! Answers the questions that no handout has, and none forbids: "Your name?" or "Play again?".
//!
//! Each function takes the program's latest lines, of which the last is the prompt.

use super::console::holds_any;

const ANOTHER_GAME: &str = "play again,another game,another round,new game,rematch";
const YES_OR_NO: &str = "y/n,yes/no,yes or no";
/// As in "Type q to quit".
const WORDS_OF_A_WAY_OUT: usize = 4;

fn prompt(text: &str) -> &str {
    text.lines().next_back().unwrap_or_default()
}

/// The key for one of `choices`, as in "2) Quit", "q to quit" or "1 for yes".
fn key_for(text: &str, choices: &[&str]) -> Option<String> {
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric());
    let words = Vec::from_iter(words.filter(|word| !["", "to", "for"].contains(word)));
    let offer = words.windows(2).find(|pair| pair[0].len() == 1 && choices.contains(&pair[1]));
    offer.map(|pair| pair[0].into())
}

fn spelled_as_asked(prompt: &str, word: &str) -> String {
    if holds_any(prompt, "yes") { word } else { &word[..1] }.into()
}

/// What a user would type to get on with the game.
pub(super) fn to_go_on(text: &str) -> Option<String> {
    let (prompt, has) = (prompt(text), |parts| holds_any(prompt(text), parts));
    if holds_any(text, ANOTHER_GAME) {
        None
    } else if has("enter to ,return to ,any key") && has("start,begin,continue,try again") {
        Some(String::new())
    } else if (has("accept,ready,sure,confirm,place") && has(YES_OR_NO)) || has("yes' to ,yes to ")
    {
        Some(spelled_as_asked(prompt, "yes"))
    } else if has("your name,name:,call you") && prompt.ends_with([':', '?', '>']) {
        Some("Ada".into())
    } else {
        let in_a_menu = key_for(text, &["quit", "exit"]).and(key_for(text, &["start", "play"]));
        key_for(prompt, &["accept"]).or(in_a_menu)
    }
}

pub(super) fn is_about_leaving(line: &str) -> bool {
    [ANOTHER_GAME, YES_OR_NO, "press ,hit enter"].into_iter().any(|parts| holds_any(line, parts))
}

/// What a user would type to leave, once the game is over.
pub(super) fn to_leave(text: &str) -> Option<String> {
    let prompt = prompt(text);
    // A prompt for a move may offer a way out too. Such a program has not seen the game end.
    let is_only_a_way_out = prompt.split_whitespace().count() <= WORDS_OF_A_WAY_OUT
        && !holds_any(prompt, "move,turn,square");
    let offer = match holds_any(text, ANOTHER_GAME) {
        true => key_for(text, &["quit", "exit", "no"]).filter(|_| !holds_any(prompt, YES_OR_NO)),
        false => key_for(prompt, &["quit", "exit"]).filter(|_| is_only_a_way_out),
    };
    offer.or_else(|| is_about_leaving(prompt).then(|| spelled_as_asked(prompt, "no")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_before_or_in_the_game_is_answered_as_it_asks() {
        for (text, answer) in [
            ("Enter your name:", "Ada"),
            ("Username:", "Ada"),
            ("Invitation received. Accept? (y/n)", "y"),
            ("Place at A2? [yes/no]", "yes"),
            ("Type 'yes' to play:", "yes"),
            ("Enter 1 to accept or 0 to decline:", "1"),
            ("Occupied. Press Enter to try again.", ""),
            ("1) Start game\n2) How to play\n3) Quit\nSelect:", "1"),
        ] {
            assert_eq!(to_go_on(text).as_deref(), Some(answer), "{text}");
        }
    }

    #[test]
    fn another_game_is_declined_as_it_asks() {
        for (text, answer) in [
            ("Play again?", "n"),
            ("Would you like another round? [yes/no]", "no"),
            ("Rematch? Enter 1 for yes, 0 for no:", "0"),
            ("1) Play again\n2) Quit\n>", "2"),
            ("Type q to quit:", "q"),
        ] {
            assert_eq!((to_go_on(text), to_leave(text).as_deref()), (None, Some(answer)), "{text}");
        }
    }

    #[test]
    fn a_prompt_for_a_move_gets_no_answer() {
        for text in ["Your move (q = quit):", "Where to? (A1-C3, or q to quit)", "x to play:", ">"]
        {
            assert_eq!((to_go_on(text), to_leave(text)), (None, None), "{text}");
        }
    }
}
