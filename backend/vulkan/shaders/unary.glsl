// SPDX-License-Identifier: MIT
// Functions of one float. Vulkan promises little of its own tanh, log, sin and cos.

float sigmoid(float x)
{
	return 1 / (1 + exp(-x));
}

// e^x - 1, without the cancellation near 0.
float expm1(float x)
{
	if (abs(x) < 0.125)
		return x * (1 + x * (1 / 2.0 + x * (1 / 6.0 + x * (1 / 24.0 + x / 120))));
	return exp(x) - 1;
}

float log1p(float x)
{
	float s = x / (2 + x), s2 = s * s;

	return abs(x) < 0.25 ? 2 * s * (1 + s2 * (1 / 3.0 + s2 * (1 / 5.0 + s2 / 7))) : log(1 + x);
}

float safe_tanh(float x)
{
	float e = expm1(-2 * abs(x));

	return -sign(x) * e / (e + 2);
}

// For x >= 0, within 1.5e-7: Abramowitz and Stegun, 7.1.26.
float erfc(float x)
{
	float t = 1 / (1 + 0.3275911 * x);

	return exp(-x * x) * t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 +
				  t * (-1.453152027 + t * 1.061405429))));
}

float erf(float x)
{
	float x2 = x * x;

	if (abs(x) < 0.25)
		return 1.128379167 * x * (1 - x2 * (1 / 3.0 - x2 * (1 / 10.0 - x2 / 42)));
	return sign(x) * (1 - erfc(abs(x)));
}

float gelu(float x)
{
	float tail = 0.5 * erfc(abs(x) * 0.707106781);

	return x * (x < 0 ? tail : 1 - tail);
}

float unary(int kind, float x, float alpha, float beta)
{
	switch (kind) {
	case NNA_UNARY_CLAMP:
		return min(max(x, alpha), beta);
	case NNA_UNARY_LEAKY_RELU:
		return x < 0 ? alpha * x : x;
	case NNA_UNARY_ELU:
		return beta * (x > 0 ? x : alpha * expm1(x));
	case NNA_UNARY_HARD_SIGMOID:
		return clamp(alpha * x + beta, 0, 1);
	case NNA_UNARY_HARD_SWISH:
		return x * clamp(x * (1 / 6.0) + 0.5, 0, 1);
	case NNA_UNARY_SIGMOID:
		return sigmoid(x);
	case NNA_UNARY_SWISH:
		return x * sigmoid(x);
	case NNA_UNARY_TANH:
		return safe_tanh(x);
	case NNA_UNARY_GELU:
		return gelu(x);
	case NNA_UNARY_GELU_TANH:
		return x * sigmoid(1.595769122 * (x + 0.044715 * x * x * x));
	case NNA_UNARY_SOFTPLUS:
		return max(x, 0) + log1p(exp(-abs(x)));
	case NNA_UNARY_ABS:
		return abs(x);
	case NNA_UNARY_NEG:
		return -x;
	case NNA_UNARY_SIGN:
		return sign(x);
	case NNA_UNARY_SQUARE:
		return x * x;
	case NNA_UNARY_SQRT:
		return sqrt(x);
	case NNA_UNARY_RSQRT:
		return inversesqrt(x);
	case NNA_UNARY_RECIPROCAL:
		return 1 / x;
	case NNA_UNARY_EXP:
		return exp(x);
	case NNA_UNARY_LOG:
		return abs(x - 1) < 0.25 ? log1p(x - 1) : log(x);
	case NNA_UNARY_ERF:
		return erf(x);
	case NNA_UNARY_FLOOR:
		return floor(x);
	case NNA_UNARY_CEIL:
		return ceil(x);
	case NNA_UNARY_ROUND:
		return roundEven(x);
	}
	return x;
}

// Bit 0 of @sides asks for the lower bound and bit 1 for the upper.
#define BOUND(x, sides, low, high) \
	(((sides) & 2) != 0 ? min(((sides) & 1) != 0 ? max(x, low) : x, high) : \
	 ((sides) & 1) != 0 ? max(x, low) : x)

// What follows a layer's own arithmetic: its clamp, then a fused function.
float activate(float x)
{
	return unary(ACTIVATION, BOUND(x, BOUNDS, p.low, p.high), p.alpha, p.beta);
}

vec4 activate(vec4 x)
{
	return vec4(activate(x.x), activate(x.y), activate(x.z), activate(x.w));
}
