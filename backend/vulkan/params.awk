# SPDX-License-Identifier: MIT
# Restates the enums of ops.h and params.h, and the two structs of params.h, in GLSL.

BEGIN { id = 0; words = 0; sizes = 0 }

{ sub(/[ \t]*\/\*.*/, "") }
/^enum / { inside = "enum"; value = 0; next }
/^struct (choices|sizes) / { inside = $2; next }
/^}/ { inside = "" }

inside == "enum" && /^\t[A-Z0-9_]+,$/ {
	print "const int " substr($1, 1, length($1) - 1) " = " value++ ";"
}

inside ~ /choices|sizes/ && /^\t[a-z].*;$/ {
	for (i = 2; i <= NF; i++) {
		name = substr($i, 1, length($i) - 1)
		if (inside == "choices")
			choice(name)
		else
			size($1 == "float" ? "float" : "int", name)
	}
}

function choice(name)
{
	print "layout(constant_id = " id++ ") const int " toupper(name) " = 1;"
}

function word(type,    text)
{
	print "layout(constant_id = " id++ ") const int baked" words " = 0;"
	text = "(BAKED != 0 ? baked" words " : size_words[" int(words / 4) "][" words % 4 "])"
	words++
	return type == "float" ? "intBitsToFloat" text : text
}

function size(type, name,    parts, text, n)
{
	if (split(name, parts, /[][]/) == 1) {
		text = word(type)
	} else {
		type = parts[2] == 3 ? "ivec3" : type "[" parts[2] "]"
		for (n = 0; n < parts[2]; n++)
			text = text (n ? ", " : "") word("int")
		text = type "(" text ")"
	}
	members = members "\t" type " " parts[1] ";\n"
	values = values (sizes++ ? ",\n\t" : "\n\t") text
}

END {
	array = "ivec4 size_words[" int((words + 3) / 4) "];"
	print "#ifdef NO_SIZES\n" array "\n#else"
	print "layout(binding = 4) uniform Words { " array " };\n#endif"
	print "struct Sizes {\n" members "};"
	print "Sizes p = Sizes(" values ");"
}
