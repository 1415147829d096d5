"""Small vocabularies, matched against lower-case text.

A cue never raises a finding alone. It changes how long the monitor waits, or how little novelty
it accepts, so a language that is missing here is still watched by the general signals.
"""

import re
from functools import cache
from typing import Literal, TypeAlias

Cue: TypeAlias = Literal[
    "courtesy",
    "assent",
    "retrying",
    "retraction",
    "failure",
    "absence",
    "pending",
    "waiting",
    "polling",
    "until",
    "passing",
    "handoff",
]

# An entry matches at the start of a word, or anywhere in scripts that come after the blank line.
_VOCABULARIES: dict[Cue, str] = {
    "courtesy": r"""
        obliged|privilege|good (day|evening)|not at all|compliments|sleep well|godspeed|namaste
        thank|thx|grateful|gratitude|appreciat|welcome|pleasure|(good)?bye|farewell|good ?night
        take (good )?care|cheers|regards|likewise|(you|yours) (too|as well)|same to you|any ?time
        (happy|glad|here|delighted|love) to (help|assist|hear|be)|glad (i|we|it|you)
        no (problem|worr)|have an? \w+ (day|one|night|evening|week|rest|time)|wish(ing|es)
        all the best|(best of|good) luck|see you|(talk|speak|chat) (to you )?(soon|later|again)
        until (next|then|we)|be well|rest well|stay (well|safe)|let me know|feel free
        (don.t|not) hesitate|reach out|anything else|kind of you|too kind|kind words|don.t mention
        will do|signing off|so long|enjoy (the|your)|back at you
        (great|good|nice|lovely|joy|honou?r|wonderful) (work|job|talk|chat|collab|to work)
        well done
        (fantastic|amazing|excellent|brilliant|outstanding|awesome) (work|job|collab|team|effort)
        proud of|(great|good|dream) team|you.re (the best|amazing|awesome|brilliant)|without you
        means a lot|kudos|gracias|de nada|placer|adi[oó]s|hasta (luego|pronto|la pr)|cu[ií]d[ae]
        igualmente|agrade|que (teng|te vaya|le vaya|pases)|un abrazo|saludos|buen d[ií]a|amable
        nos vemos|no hay de qu|merci|remerci|de rien|plaisir|au revoir
        [àa] (bient[oô]t|la prochaine)|vous en prie|t.en prie
        (bonne|belle|excellente) (journ|soir|contin)|(toi|vous) aussi|pre\w+ soin|h[ée]site|gentil
        dank|bedank|gern|tsch[üu]ss?|wiedersehen|bis (bald|zum|dann)|sch[öo]nen (tag|abend)|ebenso
        gleichfalls|ebenfalls|alles gute|keine ursache|mach.?s gut|(dir|ihnen) auch|freude
        vergnügen|obrigad|prazer|tchau|at[ée] (logo|mais|breve|a pr)|abraço|disponha
        (ótimo|bom) dia|grazie|ringrazi|prego|piacere|arrivederci|ciao|a presto|buona giornata
        altrettanto|figurati|graag gedaan|tot ziens|fijne dag|doei|tack|hej då|varsågod|takk
        kiito|děkuj|köszön|mulțum|dzięk|do widzenia|do zobaczenia|miłego|wzajem|nawzajem
        nie ma za co|przyjemno|pozdr|teşekkür|rica ederim|görüş(ürüz|mek)|hoşça|iyi günler|sağ ?ol
        ευχαριστ|αντίο|παρακαλώ|terima kasih|sama-sama|sampai jumpa|cảm ơn|tạm biệt|hẹn gặp
        không có gì|asante|salamat|спасибо|благодар|не за что|до (свидания|встречи|скорого|связи)
        всего (добр|хорош)|взаимно|хорошего|удачи|рада? (был|помочь)|обращай
        (вам|тебе) (тоже|того же)|берег|дякую|до побачення

        谢|謝|不客气|别客气|不用客气|客氣|再见|再見|拜拜|保重|祝[你您]|荣幸|很高兴|辛苦|下次见
        [你您]也是|随时|回头见|ありがと|どういたしまして|こちらこそ|さようなら|失礼|お疲れ
        よろしく|お元気|良い一日|また(ね|お|いつ|今度)|お役に|감사|고맙|고마워|천만에|안녕히
        좋은 하루|수고|별말씀|또 (봬|뵙|만나)|언제든
        شكر|بارك الله|في الخدمة|عفو|السلامة|اللقاء|وداع|سعيد|ممنون
        خداحافظ|תודה|להתראות|בבקשה|धन्यवाद|शुक्रिया|अलविदा|स्वागत|शुभ|मिलेंगे|आभार|ধন্যবাদ|ขอบคุณ
        ยินดี|ลาก่อน|โชคดี
    """,
    "assent": r"""
        (ok|okay|yes|yep|sure|noted|understood|acknowledged|alright|agreed|indeed|exactly
        great|cool|perfect|absolutely|awesome|roger|got it|sounds good|all good
        vale|claro|entendido|perfecto
        de acuerdo|d.accord|entendu|parfait|compris|genau|verstanden|alles klar|prima|certo|va bene
        хорошо|понял|понятно|отлично|принято|ладно|tamam)\b

        好的|收到|明白|了解|承知|はい|알겠|حسنا|ठीक है
    """,
    "retrying": r"""
        retry|retrie|(try|trying|attempting) (it )?(again|once more)|reintent|r[ée]essa
        erneut|riprov|tentando nov|повторя|повторн|пробую (снова|ещ)

        重试|重試|再試行|リトライ|재시도|إعادة المحاولة
    """,
    "retraction": r"""
        back to (?!me\b|you\b|us\b)|(go|going|switch\w*|chang\w+|roll\w*) back|revert|revers
        undo\b|switch\w* to|return to|after all|on (second thought|reflection)|changed? my mind
        scratch that|actually|zurück zu|doch (wieder|lieber)|wechseln? (wir )?zu
        volv(amos|emos|er) a|vuelvo a|de vuelta|(revenons|revenir|reviens) [àa]|finalement
        volt(o|e|amos|ar) (a|para)|torn(o|iamo|are) a|верн[ёеу]|возвращ|обратно|всё-таки

        改回|换回|回到|还是|改用|戻|やはり|やっぱり|되돌|돌아가
    """,
    "failure": r"""
        already in use|crash|panic|abort|killed|rejected|declined|unreachable
        not (allowed|permitted)
        \w{0,30}(error|exception)|err\b|fail|traceback|fatal|denied|refused|forbidden
        unauthori[sz]ed|invalid|timed out|unavailable|cannot|can.t|could ?n.t|could not|unable
        rate limit|too many|returncode>-?[1-9]|exit(ed with)?[ _]?(code|status)"?:? ?[1-9]
        (http|status"?:?) ?[45]\d\d\b|(ok|success)"?: ?false|fehl(er|geschlagen)|erreur|[ée]chec
        impossible|erro\b|errore|fall[oó]|falh|błąd|hata|fout|ошибк|не удалось|отказ|помилк

        错误|失败|錯誤|失敗|无法|拒绝|超时|エラー|できません|오류|실패|خطأ|فشل|त्रुटि|विफल
    """,
    "absence": r"""
        not found|no such|no (\w+ )?(result|match|hit|record|row|item|file|document)
        0 (result|match)|does ?n.t exist|does not exist|404|nothing found
        did ?n.t (appear|match|find)|did not (appear|match|find)
        keine? (ergebnis|treffer)|nicht gefunden|sin resultados|no (se )?encontr|n[ãa]o encontr
        aucun|introuvable|nessun|не найден|ничего не

        未找到|没有找到|找不到|不存在|无结果|見つかりません|찾을 수 없|결과가? 없
    """,
    "pending": r"""
        running|pending|queued|in.progress|progress|processing|waiting|starting|building|deploying
        provisioning|creating|initiali[sz]ing|not (yet )?ready|processed|läuft|ausstehend|en cours
        en attente|en curso|pendiente|ejecu|em andamento|in corso|выполня|в очереди|ожида

        运行中|进行中|处理中|排队|等待|実行中|処理中|待機|진행 중|실행 중|대기|قيد|\d ?%
    """,
    "waiting": r"sleep|wait|pause",
    "polling": r"""
        poll|monitor\b|watch (it|the)|keep (on )?(check|watch|an eye|ping|refresh)
        wait (for|until|till)|(every|each|once an?|once per) ([\w-]+ ){0,2}(\d*s\b|sec|min|hour)
        periodically|check\w* .{0,60}until
        (cada|toutes les|alle|jede|ogni|elke|co) (\w+ )?(se[gck]|min|ho|heu|stu)
        (кажд\w+|раз в) (\w+ )?(сек|мин|час)
        warte|überwach|espera|attend[se]|surveill|aguard|sonde|опраш|жди|дожд|подожд|следи

        每隔|每.{0,4}(秒|分钟|分鐘|小时)|轮询|輪詢|等到|(秒|分|時間)(ごと|おき|毎)|ポーリング
        (초|분|시간)마다|كل .{0,6}(ثاني|دقيق)
    """,
    "until": r"""
        until|till\b|(when|once) it|bis\b|hasta que|jusqu|até que|finché|totdat|пока не|aż\b

        直到|まで|때까지|حتى|जब तक
    """,
    "passing": r"""
        transfer|hand(ing|ed)? (it |this |you )?(back|over|off)|(back|over) to|pass(ing|ed)
        rout(e|ing)|forward|(re)?assign|escalat|delegat|redirect|referring|returning|weiter|zurück
        überg[ie]b|deriv|devuelv|devolv|paso\b|remit|transmet|transf[èé]r|renvo|encaminh|repass
        inoltr|rimand|переда|перевож|возвраща|перенаправ|przekaz

        转[给交回接]|轉[給交回接]|交[给还回由]|退回|移交|引き継|転送|戻し|回し|差し戻|넘[기깁겨]
        전달|이관|돌려|أحيل|أحول|أعيد
    """,
    "handoff": r"transfer_?(back_?)?to_|transfer$|hand_?(off|over|back)|delegate|route_to|escalate",
}

_NUMBER_WORDS = (
    "three drei tres trois três tre три 三 세",
    "four vier cuatro quatre quatro quattro четыре 四 네",
    "five fünf cinco cinq cinque пять 五 다섯",
    "six sechs seis sei шесть 六 여섯",
    "seven sieben siete sept sete sette семь 七 일곱",
    "eight acht ocho huit oito otto восемь 八 여덟",
    "nine neun nueve neuf nove девять 九 아홉",
    "ten zehn diez dix dez dieci десять 十 열",
)
_COUNTS = {word: count for count, row in enumerate(_NUMBER_WORDS, 3) for word in row.split()}
_COUNTS |= {"eleven": 11, "twelve": 12, "dozen": 12, "fifteen": 15, "twenty": 20, "thirty": 30}
_TIMES = re.compile(
    rf"(?<![a-z\d])(\d{{1,4}}|{'|'.join(_COUNTS)})[ -]?(?:more |separate |consecutive )?"
    r"(?:(?:times|x|checks|polls|attempts|tries|retries|runs|samples|readings|mal|veces|fois|vezes"
    r"|volte|keer|razy|kez|kali|lần|раза?|مرات|बार)(?!\w)|[次回遍번회]|ครั้ง)"
    r"(?! (?:faster|slower|more|less|as|larger|smaller|bigger|speed|\d))"
)
_NO_FAILURE = re.compile(
    r"\b(?:0|no|without) (?:errors?|fail\w*)"
    r"|(?:errors?|fail\w*)\"?[:=] ?(?:0|null|none|false|\[]|\"\")"
)


@cache
def pattern(cue: Cue) -> re.Pattern[str]:
    """Compiled on first use, which keeps the import cheap."""
    spaced, *unspaced = (
        "|".join(line.strip() for line in part.strip().splitlines())
        for part in _VOCABULARIES[cue].split("\n\n")
    )
    # The look-aheads spare trying every entry at every place.
    anywhere = (rf"(?=[^\0-/:-\u058f])(?:{entries})" for entries in unspaced)
    return re.compile("|".join([rf"(?<![^\W_])(?=\w)(?:{spaced})", *anywhere]))


def has(cue: Cue, folded: str) -> bool:
    return pattern(cue).search(folded) is not None


def count(cue: Cue, folded: str) -> int:
    """How many different entries of a vocabulary the text holds."""
    return len({match[0] for match in pattern(cue).finditer(folded)})


def reports_failure(folded: str) -> bool:
    return has("failure", _NO_FAILURE.sub("", folded))


def times_asked(folded: str) -> int:
    """The N of "do it N times", or 0."""
    return max((_COUNTS.get(word) or int(word) for word in _TIMES.findall(folded)), default=0)
