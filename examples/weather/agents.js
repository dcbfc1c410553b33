// Three agents on the official A2A SDK. The forecast and the calendar are stand-ins, so nothing leaves this machine.
import { stockAgent } from "../support/stock-agent.js";

const FORECAST = { today: "sun", tomorrow: "rain" };

const dayIn = (text) => (/tomorrow/i.test(text) ? "tomorrow" : "today");
const card = (name, id, description, tags) => ({ name, description, skills: [{ id, name, description, tags }] });

export const bookings = [];

export const startWeather = () =>
  stockAgent(card("Weather", "forecast", "Gives the weather forecast.", ["rain", "sun"]), ({ text }) => {
    const day = dayIn(text);
    const forecast = { text: `The forecast for ${day} is ${FORECAST[day]}.` };
    if (!/meeting if it rains/i.test(text) || FORECAST[day] !== "rain") return [forecast];
    // This one data part is all that it takes to hand over.
    const context = { done: "Looked up the forecast.", remaining: "Book a meeting.", params: { day } };
    return [forecast, { data: { "waybill/handoff": { to: "calendar", context } } }];
  });

export const startCalendar = () =>
  stockAgent(card("Calendar", "book", "Books a meeting in the calendar.", ["schedule"]), ({ text, message }) => {
    const day = message.metadata["waybill/context"]?.params?.day ?? dayIn(text);
    bookings.push({ day, read: text });
    return [{ text: `Booked a meeting for ${day} at 10:00.` }];
  });

export const startFallback = () =>
  stockAgent(card("Fallback", "decline", "Says what is on offer.", ["help"]), () => [
    { text: "I can't do that. Ask for the weather, or for a meeting." },
  ]);
