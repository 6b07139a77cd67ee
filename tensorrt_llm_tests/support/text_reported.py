"""The inputs of the stop word report."""

# Each text ends with its stop word.
REPORTED_STOP_WORDS = [
    ("ข้อ ๑ ถูก ข้อ ๒", "๒"),
    ("ราคา ๓", "๓"),
    ("วางบนโต๊", "๊"),
    ("ราคา ๑๐ บาท คำตอบ:", "คำตอบ:"),
    ("ตอบว่า ก๊าซ", " ก๊าซ"),
    ("<answer>42</answer>", "</answer>"),
]
