//! What a field's name says about its value.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::privacy::kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Personal data of this kind, wherever it stands.
    Personal(&'static str),
    /// A card's security code, which is too short to be found by its form.
    SecurityCode,
    /// `name`: a person's or a thing's, depending on the context.
    Name,
    /// `title`: a product's name, or a sentence.
    Title,
    /// A person, as a name or as an object.
    Person,
    /// `line1`, `unit`: personal only within an address.
    AddressPart,
    /// A city, a region or a country.
    Locality,
    /// A product, an organization or an attribute of one.
    Thing,
    /// An id, a date, a status or free text, which takes no meaning from its parent.
    Independent,
    /// `number`, `value`, `data`: means what its parent or the word before it means.
    Transparent,
    Unknown,
}

/// Names in lower case and without separators. A plural `s` is optional.
const NAMES: &[(Role, &str)] = &[
    (
        Role::Personal(kind::NAME),
        "firstname lastname givenname familyname middlename surname forename fullname maidenname \
         nickname legalname preferredname fname lname namefirst namelast nameoncard username \
         realname truename patronymic mothersmaiden vorname nachname prénom prenom apellido cognome \
         sobrenome achternaam voornaam 姓名 姓 氏名 名前 昵称 用户名 户名 이름 성명 фамилия имя фио",
    ),
    (
        Role::Personal(kind::ADDRESS),
        "address addr addres street streetname addressline streetline housenumber houseno housename \
         buildingnumber zip zipcode postcode postalcode postal pincode plz cep pobox residence \
         adresse anschrift strasse straße hausnummer rue direccion dirección calle indirizzo \
         endereco endereço adres 地址 住址 住所 街道 门牌号 邮编 邮政编码 郵便番号 주소 адрес",
    ),
    (
        Role::Personal(kind::BIRTH_DATE),
        "dob birth birthdate birthday birthdt birthyear born bornon bornat bday geburtsdatum \
         naissance nacimiento nascimento nascita geboortedatum 生日 出生日期 出生年月 生年月日 생년월일",
    ),
    (
        Role::Personal(kind::PASSWORD),
        "password passwd pwd pw passcode passphrase passwordhash passwordconfirmation pin \
         securityanswer passwort contraseña senha motdepasse 密码 密碼 口令 パスワード пароль",
    ),
    (
        Role::Personal(kind::PHONE),
        "phone telephone tel mobile cell cellphone fax msisdn whatsapp contactnumber contactno \
         telefon telefono teléfono téléphone celular 电话 電話 手机 手机号 手機 电话号码 手机号码 電話番号",
    ),
    (Role::Personal(kind::EMAIL), "email mail emailaddress emailaddr mailaddress 邮箱"),
    (Role::Personal(kind::IP), "ip ipv ipaddress ipaddr remoteaddr remoteaddress ip地址"),
    (
        Role::Personal(kind::NATIONAL_ID),
        "ssn socialsecurity nationalid nationalinsurance nino passport passportid taxid idcard \
         driverlicense driverslicense drivinglicence cpf dni aadhaar pesel bsn personnummer \
         身份证 身份证号 身份证号码 证件号 证件号码 护照号",
    ),
    (Role::Personal(kind::CARD), "card creditcard cc pan 卡号 银行卡"),
    (Role::Personal(kind::IBAN), "iban bankaccount"),
    (
        Role::Personal(kind::API_KEY),
        "apikey secret secretkey secretaccesskey privatekey accesstoken apitoken authtoken \
         refreshtoken sessiontoken authorization",
    ),
    (Role::Title, "title"),
    (Role::SecurityCode, "cvv cvc securitycode"),
    (Role::Name, "name nm displayname nom nombre nome naam 名字 名称"),
    (
        Role::Person,
        "customer cust client buyer shopper purchaser recipient receiver sender addressee consignee \
         payee payer cardholder accountholder holder beneficiary passenger pax traveler traveller \
         guest attendee participant patient member subscriber tenant applicant caller user owner \
         author agent assignee requester requestor reporter submitter reviewer approver employee \
         staff manager driver contact person people profile spouse parent guardian child children \
         signer signature attn billing shipping shipto billto soldto deliverto by from to assignedto \
         kunde cliente 客户 顾客 用户 买家 会员 收件人 收货人 寄件人 联系人 持卡人 乘客 旅客 乘机人 入住人 \
         申请人 负责人 处理人 经办人 收款人 付款人 客服",
    ),
    (
        Role::AddressPart,
        "line unit suite apartment apt flat building house floor block room door detail formatted \
         lat lng lon latitude longitude",
    ),
    (
        Role::Locality,
        "city town state province region country county district destination location locality suburb prefecture origin \
         nationality stadt ville ciudad 城市 省 省份 市 区 区县 国家",
    ),
    (
        Role::Thing,
        "product prod item sku variant article goods merchandise brand manufacturer model color colour size \
         material style flavor flavour category price quantity qty stock option plan company \
         organization organisation org vendor supplier merchant store shop warehouse carrier airline \
         airport station hotel venue restaurant event service method group team department queue tag \
         file tool app project table column theme font currency language timezone \
         商品 产品 品名 品牌 型号 颜色 规格 尺码 单价 价格 数量 店铺 酒店 快递公司",
    ),
    (
        Role::Independent,
        "id uuid type kind status date time at url link note description comment message subject \
         body summary reason instruction label count amount total hint verified macaddress \
         webaddress walletaddress hostname domainname countrycode",
    ),
    (
        Role::Transparent,
        "number no num nr value text string code data info details attributes fields properties node \
         edges full home work primary secondary local raw normalized en kana 信息",
    ),
];

static ROLES: LazyLock<HashMap<&str, Role>> = LazyLock::new(|| {
    let entries = NAMES.iter().flat_map(|(role, names)| names.split(' ').map(|name| (name, *role)));
    entries.collect()
});

/// The letters of a key in lower case, and the offset at which each of its words begins.
fn split_words(key: &str) -> (String, Vec<usize>) {
    let (mut letters, mut starts, mut previous) = (String::new(), Vec::new(), '_');
    let mut characters = key.chars().peekable();
    while let Some(character) = characters.next() {
        if character.is_alphabetic() {
            let precedes_lower_case = characters.peek().is_some_and(|next| next.is_lowercase());
            let is_hump =
                character.is_uppercase() && (previous.is_lowercase() || precedes_lower_case);
            if is_hump || !previous.is_alphabetic() || character >= '\u{3000}' {
                starts.push(letters.len());
            }
            letters.extend(character.to_lowercase());
        }
        previous = character;
    }
    (letters, starts)
}

/// The role of the longest listed name that `letters` ends with, and that name's offset.
fn find_listed_suffix(letters: &str, starts: &[usize]) -> Option<(Role, usize)> {
    let look_up =
        |name: &str| ROLES.get(name).or_else(|| ROLES.get(name.strip_suffix('s')?)).copied();
    let starts = &starts[..starts.partition_point(|&start| start < letters.len())];
    starts.iter().find_map(|&start| Some((look_up(&letters[start..])?, start))).or_else(|| {
        // Two listed names with no separator, as in `customername`.
        let word_start = *starts.last()?;
        (word_start + 3..letters.len().saturating_sub(3)).find_map(|start| {
            look_up(letters.get(word_start..start)?)?;
            Some((look_up(&letters[start..])?, start))
        })
    })
}

fn resolve_role(letters: &str, starts: &[usize]) -> Role {
    let Some((role, start)) = find_listed_suffix(letters, starts) else { return Role::Unknown };
    if start == 0 {
        return role;
    }
    match (resolve_role(&letters[..start], starts), role) {
        (Role::Person | Role::Personal(kind::ADDRESS | kind::CARD), Role::Name) => Role::Person,
        (qualifier @ (Role::Thing | Role::Locality), Role::Name)
        | (
            qualifier @ (Role::Personal(_) | Role::Thing | Role::Locality | Role::AddressPart),
            Role::Transparent,
        )
        | (qualifier @ Role::Personal(kind::ADDRESS), Role::AddressPart) => qualifier,
        (Role::Person, Role::Transparent) if !letters.ends_with("number") => Role::Person,
        (_, Role::Transparent) => Role::Unknown,
        // A gift card's number is a business reference.
        (_, Role::Personal(kind::CARD)) if letters.ends_with("giftcard") => Role::Unknown,
        _ => role,
    }
}

pub fn classify_key(key: &str) -> Role {
    // An id or a placeholder may spell a listed name by chance.
    if key.bytes().filter(u8::is_ascii_digit).count() > 2 {
        return Role::Unknown;
    }
    // As in `Date of birth (DD/MM/YYYY)`.
    let (letters, starts) = split_words(key.split(['(', '（']).next().unwrap_or(key));
    match resolve_role(&letters, &starts) {
        // `customer_name` is a name whatever its value, unlike `customer`.
        Role::Person if letters.ends_with("name") && !letters.starts_with("shipping") => {
            Role::Personal(kind::NAME)
        }
        role => role,
    }
}

/// Whether a key such as `product_id` or `unit_price` shows that its record describes a product.
pub fn is_product_key(key: &str) -> bool {
    let key = key.to_lowercase();
    [
        "product", "item", "sku", "price", "quantity", "qty", "variant", "stock", "brand", "colo",
        "商品", "价", "数量",
    ]
    .iter()
    .any(|word| key.contains(word))
}

/// The built-in kind that a field of this name holds.
pub fn get_field_kind(name: &str) -> Option<&'static str> {
    match classify_key(name) {
        Role::Personal(kind) => Some(kind),
        Role::SecurityCode => Some(kind::CARD),
        Role::Name => Some(kind::NAME),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_classified_in_any_spelling() {
        for (key, expected) in [
            ("customerName", Role::Personal(kind::NAME)),
            ("CUSTOMERNAME", Role::Personal(kind::NAME)),
            ("product_name", Role::Thing),
            ("Date of birth (DD/MM/YYYY)", Role::Personal(kind::BIRTH_DATE)),
            ("shipping_address_line_2", Role::Personal(kind::ADDRESS)),
            ("clientIPAddress", Role::Personal(kind::IP)),
            ("phone_numbers", Role::Personal(kind::PHONE)),
            ("address_id", Role::Independent),
            ("billing_city", Role::Locality),
            ("收货地址", Role::Personal(kind::ADDRESS)),
            ("商品名称", Role::Thing),
            ("order_number", Role::Unknown),
            ("membership", Role::Unknown),
        ] {
            assert_eq!(classify_key(key), expected, "{key}");
        }
    }
}
