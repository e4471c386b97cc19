-- Argo CD loads neither the string library nor the math library, so these stand in for them.

local function floor(number)
  return number - number % 1
end

local function ceil(number)
  return -floor(-number)
end

-- The quotient of two whole numbers. A half goes to the even one, as in Python.
local function divide(dividend, divisor)
  local rest = dividend % divisor
  local whole = (dividend - rest) / divisor
  return whole + ((2 * rest > divisor or (2 * rest == divisor and whole % 2 == 1)) and 1 or 0)
end

-- In byte order.
local CHARACTERS = {
  "\t", "\n", "\v", "\f", "\r",
  " ", "!", '"', "#", "$", "%", "&", "'", "(", ")", "*", "+", ",", "-", ".", "/",
  "0", "1", "2", "3", "4", "5", "6", "7", "8", "9", ":", ";", "<", "=", ">", "?", "@",
  "A", "B", "C", "D", "E", "F", "G", "H", "I", "J", "K", "L", "M",
  "N", "O", "P", "Q", "R", "S", "T", "U", "V", "W", "X", "Y", "Z", "[", "\\", "]", "^", "_", "`",
  "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m",
  "n", "o", "p", "q", "r", "s", "t", "u", "v", "w", "x", "y", "z", "{", "|", "}", "~",
}
local LOWER_CASE = {}
for position, character in ipairs(CHARACTERS) do
  if "A" <= character and character <= "Z" then
    LOWER_CASE[character] = CHARACTERS[position + 32]
  end
end
-- The work grows with the square of the length, and a script has one second.
local LONGEST_TEXT = 4096

-- Strings can still be compared: each character is the greatest that keeps the prefix <= the text.
local function character_after(prefix, text)
  local low, high = 1, #CHARACTERS
  while low < high do
    local middle = ceil((low + high) / 2)
    if prefix .. CHARACTERS[middle] <= text then
      low = middle
    else
      high = middle - 1
    end
  end
  return CHARACTERS[low]
end

-- A text that is too long, or not ASCII, reads as empty.
local function characters(text)
  if #text > LONGEST_TEXT then
    return {}
  end
  local found, prefix = {}, ""
  for position = 1, #text do
    found[position] = character_after(prefix, text)
    prefix = prefix .. found[position]
  end
  return prefix == text and found or {}
end

-- The text up to and with the first `ending`. What follows may be of any length, and need not be ASCII.
local function beginning(text, ending)
  local prefix = ""
  while #prefix < #text and #prefix < LONGEST_TEXT - #ending do
    local through = prefix .. ending
    if through <= text and text < through .. "\255" then
      return through
    end
    prefix = prefix .. character_after(prefix, text)
  end
  return prefix
end

-- The parts between separators, without the space around each.
local function split(text, separator)
  local parts, gap = { "" }, ""
  for _, character in ipairs(characters(text)) do
    if character == separator then
      parts[#parts + 1], gap = "", ""
    elseif character > " " then
      parts[#parts], gap = parts[#parts] .. gap .. character, ""
    elseif parts[#parts] ~= "" then
      gap = gap .. character
    end
  end
  return parts
end

local function trim(text)
  return split(text, nil)[1]
end

local function lower(text)
  local lowered = ""
  for _, character in ipairs(characters(text)) do
    lowered = lowered .. (LOWER_CASE[character] or character)
  end
  return lowered
end

local function is_digits(text, most)
  for _, character in ipairs(characters(text)) do
    if character < "0" or character > "9" then
      return false
    end
  end
  return text ~= "" and #text <= most
end

local function is_name(text)
  for position, character in ipairs(characters(lower(text))) do
    local is_letter = "a" <= character and character <= "z"
    local may_follow = is_digits(character, 1) or character == "_" or character == "." or character == "-"
    if not (is_letter or (position > 1 and may_follow)) then
      return false
    end
  end
  return text ~= "" and #text <= 63
end

-- The millionths in "40%" or "40 %". tonumber alone would also take "4e1" and "0x28".
local function millionths(text)
  local parts = split(text, "%")
  local digits = split(parts[1], ".")
  local whole, fraction = digits[1], digits[2] or "0"
  local is_decimal = #digits <= 2 and is_digits(whole, 9) and is_digits(fraction, 9)
  if not (#parts == 2 and parts[2] == "" and is_decimal and tonumber(parts[1])) then
    return nil
  end
  return tonumber(whole) * 1e4 + divide(tonumber(fraction) * 1e4, 10 ^ #fraction)
end
