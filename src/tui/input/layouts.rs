//! Maps characters of non-Latin keyboard layouts to the US key at the same position.

const US_KEYS: &str = "qwertyuiopasdfghjklzxcvbnm";

/// Each layout's characters in the order of `US_KEYS`. `_` is a key with no character of its own.
const LAYOUTS: [&str; 9] = [
    "йцукенгшщзфывапролдячсмить",                           // Russian
    "________ў__і______________", // Belarusian and Ukrainian, where they differ from Russian
    "__ερτυθιοπασδφγηξκλζχψωβνμ", // Greek
    "__קראטוןםפשדגכעיחלךזסבהנמצ", // Hebrew
    "ضصثقفغعهخحشسيبلاتنمئءؤر_ىة",  // Arabic
    "____________ی___________ذ_", // Persian, where it differs from Arabic
    "ๆไำพะัีรนยฟหกดเ้่าสผปแอิืท",       // Thai
    "ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡ", // Korean
    "ქწერტყუიოპასდფგჰჯკლზხცვბნმ", // Georgian
];

/// Returns `character` unchanged if no supported layout has it. Case is preserved.
pub fn to_latin(character: char) -> char {
    match character {
        _ if character.is_ascii() => character,
        // A Chinese or Japanese input method commits full-width forms.
        '！'..='～' => char::from_u32(u32::from(character) - 0xFEE0).unwrap_or(character),
        '\u{3000}' => ' ',
        '、' => '/',
        '№' => '#',
        _ => {
            let lowercase = character.to_lowercase().next().unwrap_or(character);
            let mut pairs = LAYOUTS.iter().flat_map(|layout| layout.chars().zip(US_KEYS.chars()));
            match pairs.find(|(native, _)| *native == lowercase) {
                Some((_, latin)) if character.is_uppercase() => latin.to_ascii_uppercase(),
                Some((_, latin)) => latin,
                None => character,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layout_has_one_character_per_key() {
        for layout in LAYOUTS {
            assert_eq!(layout.chars().count(), US_KEYS.len(), "{layout}");
        }
    }

    #[test]
    fn characters_map_to_the_key_at_their_position() {
        let mapped: String = "нтуФВіυνטמغㅛㅜัｙ５é字".chars().map(to_latin).collect();
        assert_eq!(mapped, "yneADsynynyynyy5é字");
    }
}
